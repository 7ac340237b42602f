// What goes down a pipeline beside the lanes' data. A tag's lowest bit says that the stage holds work.
module cgra_tags #(parameter LATENCY = 1, WIDTH = 2) (
    input clk, clear, go,
    input [WIDTH-1:0] given,
    output [LATENCY-1:0] enables,
    output [WIDTH-1:0] finished
);
    for (genvar s = 0; s < LATENCY; s = s + 1) begin : stage
        wire [WIDTH-1:0] next;
        reg [WIDTH-1:0] held;
        if (s == 0) assign next = given;
        else assign next = stage[s-1].held;
        assign enables[s] = go && next[0];
        always @(posedge clk) if (clear || (go && next != held)) held <= clear ? 0 : next;
    end
    assign finished = stage[LATENCY-1].held;
endmodule
