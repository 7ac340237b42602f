// One lane's integer multiplier.
module cgra_product #(parameter LATENCY = 1) (
    input clk,
    input [LATENCY-1:0] enables,
    input [WORK-1:0] work,
    output [W-1:0] result
);
    `CGRA_PIPELINE(WORK, 2, if (p == 0) partial_products(state); else whole_product(state);)
endmodule
