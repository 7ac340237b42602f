// One lane of a tile's switch box: its outgoing links, its registers, its operands, and the last step of its result.
// A multiplexer gates each port by itself, so that the ports which it does not choose switch nothing inside it.
module cgra_switch #(parameter TRACKS = 1, REGISTERS = 0, OUTPUTS = 4 * TRACKS + REGISTERS, S = $clog2(LINKS + OUTPUTS)) (
    input clk, go,
    input [OUTPUTS*(S+1)-1:0] routes,
    input [3*S-1:0] sources,
    input [2:0] is_constant,
    input [3*W-1:0] constants,
    input [4*W-1:0] neighbours,
    input [4*TRACKS*W-1:0] links_in,
    output [4*TRACKS*W-1:0] links_out,
    output reg [3*W-1:0] operands,
    input [W-1:0] raw, kept, state,  // `kept` are the result's own bits, and `state` is zero unless it is replayed
    output [W-1:0] result
);
    reg [OUTPUTS*W-1:0] held;
    wire [(LINKS+OUTPUTS)*W-1:0] ports;
    wire sign = (raw & kept & ~(kept >> 1)) != 0;
    assign result = raw & kept | {W{sign}} & ~kept | state;
    assign links_out = held[4*TRACKS*W-1:0];
    if (REGISTERS == 0) assign ports = {links_in, neighbours, result};
    else assign ports = {held[OUTPUTS*W-1:4*TRACKS*W], links_in, neighbours, result};
    always @* begin : read
        integer k, p;
        {operands, p} = 0;
        for (k = 0; k < 3; k = k + 1)
            if (is_constant[k]) operands[k*W+:W] = constants[k*W+:W];
            else for (p = 0; p < LINKS + OUTPUTS; p = p + 1)
                operands[k*W+:W] = operands[k*W+:W] | ports[p*W+:W] & {W{{is_constant[k], sources[k*S+:S]} == p}};
    end
    always @(posedge clk) if (go) begin : move
        integer k, p;
        reg [W-1:0] word;
        for (k = 0; k < OUTPUTS; k = k + 1)
            if (routes[k*(S+1)+S]) begin
                word = 0;
                for (p = 0; p < LINKS + OUTPUTS; p = p + 1) word = word | ports[p*W+:W] & {W{routes[k*(S+1)+:S+1] == (1 << S | p)}};
                held[k*W+:W] <= word;
            end
    end
endmodule
