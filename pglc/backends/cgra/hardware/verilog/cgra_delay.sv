// Stages that only hold a word.
module cgra_delay #(parameter LATENCY = 1) (
    input clk,
    input [LATENCY-1:0] enables,
    input [W-1:0] work,
    output [W-1:0] result
);
    `CGRA_PIPELINE(W, 0, begin end)
endmodule
