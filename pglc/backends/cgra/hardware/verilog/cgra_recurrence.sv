// One lane's floating-point division and square root. The first and last steps take several phases' time.
module cgra_recurrence #(parameter LATENCY = 1) (
    input clk,
    input [LATENCY-1:0] enables,
    input [WORK-1:0] work,
    output [W-1:0] result
);
    `CGRA_PIPELINE(RECURRENCE, P + 8,
        if (p == 0) recurrence_start(state);
        else if (p == P + 7) recurrence_end(state);
        else if (p >= 4 && p <= P + 4) recurrence_step(state, R'(1) << (P + 4 - p));)
endmodule
