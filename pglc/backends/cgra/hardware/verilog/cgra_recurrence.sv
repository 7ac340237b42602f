// One lane's floating-point division and square root. Reading the operands, the start and the end each take
// several phases' time.
module cgra_recurrence #(parameter LATENCY = 1) (
    input clk,
    input [LATENCY-1:0] enables,
    input [WORK-1:0] work,
    output [W-1:0] result
);
    `CGRA_PIPELINE(RECURRENCE, P + 12,
        if (p == 4) recurrence_start(state);
        else if (p == P + 11) recurrence_end(state);
        else if (p >= 8 && p <= P + 8) recurrence_step(state, R'(1) << (P + 8 - p));)
endmodule
