// One lane's integer divider, which takes new operands in every cycle. The first phases are left for reading them.
module cgra_quotient #(parameter LATENCY = 1) (
    input clk,
    input [LATENCY-1:0] enables,
    input [WORK-1:0] work,
    output [W-1:0] result
);
    `CGRA_PIPELINE(WORK, W + 7,
        if (p == 3) division_start(state);
        else if (p == W + 6) division_end(state);
        else if (p >= 5 && p < W + 5) division_step(state);)
endmodule
