// One lane's integer logic.
module cgra_alu #(parameter LATENCY = 1) (
    input clk,
    input [LATENCY-1:0] enables,
    input [WORK-1:0] work,
    input [63:0] first, second,
    input is_last,
    output [W-1:0] result
);
    reg [W-1:0] held;
    always @(posedge clk) if (enables[0]) held <= logic_result(work, first, second, is_last);
    if (LATENCY == 1) assign result = held;
    else cgra_delay #(.LATENCY(LATENCY - 1)) rest (.clk(clk), .enables(enables[LATENCY-1:1]), .work(held), .result(result));
endmodule
