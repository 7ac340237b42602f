// What a tile's switch box does in each context. The first route in a context clears the others.
module cgra_routes #(parameter CONTEXTS = 1, OUTPUTS = 4, C = CONTEXTS > 1 ? $clog2(CONTEXTS) : 1, S = $clog2(LINKS + OUTPUTS)) (
    input clk, clear, is_running, loads,
    input [C-1:0] slot,
    input [127:0] record,
    output [OUTPUTS*(S+1)-1:0] routes
);
    reg [CONTEXTS-1:0] is_loaded;
    wire [C-1:0] set_slot = record[32+:C];
    wire [OUTPUTS-1:0] chosen = OUTPUTS'(1) << (record[96+:7] - 7'(LINKS));
    wire [OUTPUTS*(S+1)-1:0] entries;
    for (genvar k = 0; k < OUTPUTS; k = k + 1) begin : entry
        assign entries[k*(S+1)+:S+1] = {chosen[k], record[64+:S]};
    end
    always @(posedge clk) if (clear || loads) is_loaded <= clear ? 0 : is_loaded | CONTEXTS'(1) << set_slot;
    cgra_memory #(.DEPTH(CONTEXTS), .PART(S + 1), .PARTS(OUTPUTS)) memory (
        .clk(clk), .reads(is_running && is_loaded[slot]), .read_at(slot), .read_data(routes),
        .writes({OUTPUTS{loads}} & (chosen | {OUTPUTS{!is_loaded[set_slot]}})), .write_at(set_slot), .write_data(entries));
endmodule
