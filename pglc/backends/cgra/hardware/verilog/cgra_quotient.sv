// One lane's integer divider, which takes new operands in every cycle.
module cgra_quotient #(parameter LATENCY = 1) (
    input clk,
    input [LATENCY-1:0] enables,
    input [WORK-1:0] work,
    output [W-1:0] result
);
    `CGRA_PIPELINE(WORK, W + 3,
        if (p == 0) division_start(state);
        else if (p == W + 2) division_end(state);
        else if (p > 1) division_step(state);)
endmodule
