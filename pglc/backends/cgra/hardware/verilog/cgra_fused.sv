// One lane's short floating-point operations. The first phase is left for reading the operands.
module cgra_fused #(parameter LATENCY = 1) (
    input clk,
    input [LATENCY-1:0] enables,
    input [WORK-1:0] work,
    output [W-1:0] result
);
    `CGRA_PIPELINE(FUSED, 5,
        if (p == 1) fused_align(state);
        else if (p == 2) fused_add(state);
        else if (p == 3) fused_normalise(state);
        else if (p == 4) fused_round(state);)
endmodule
