// A tile's instructions and immediates. The one in this slot issues if its stage holds an iteration.
module cgra_decoder #(parameter CONTEXTS = 1, C = CONTEXTS > 1 ? $clog2(CONTEXTS) : 1) (
    input clk, clear, is_running, loads, sets,
    input [C-1:0] slot,
    input [127:0] record,
    input [STAGES*FLIGHT-1:0] flight,
    output issues,
    output [FLIGHT-1:0] iteration,
    output [5:0] opcode, mode,
    output [6:0] bits, flags,
    output [2:0] depth, is_constant,
    output [20:0] sources,
    output [3*W-1:0] constants
);
    reg [CONTEXTS-1:0] is_loaded;
    wire [C-1:0] set_slot = record[32+:C];
    wire is_present = is_running && is_loaded[slot];
    wire [5:0] stage;
    wire [23:0] first, later;
    wire [11:0] levels;
    always @(posedge clk) if (clear || loads) is_loaded <= clear ? 0 : is_loaded | CONTEXTS'(1) << set_slot;
    cgra_memory #(.DEPTH(CONTEXTS), .PART(95)) memory (
        .clk(clk), .reads(is_present), .read_at(slot), .read_data({depth, levels, later, first, flags, mode, stage, bits, opcode}),
        .writes(loads), .write_at(set_slot),
        .write_data({record[126:64], record[56+:7], record[48+:6], record[40+:6], record[24+:7], record[16+:6]}));
    assign iteration = flight[stage*FLIGHT+:FLIGHT];
    assign issues = is_present && iteration[0];
    for (genvar k = 0; k < 3; k = k + 1) begin : operand
        wire is_first = iteration[3:1] < levels[4*k+:3];
        wire [7:0] source = !issues ? 8'(ZERO) : is_first ? first[8*k+:8] : later[8*k+:8];
        wire [W-1:0] immediate;
        wire [$clog2(2*CONTEXTS)-1:0] read_at = {slot, is_first}, write_at = {set_slot, record[16]};
        cgra_memory #(.DEPTH(2 * CONTEXTS), .PART(W)) immediates (
            .clk(clk), .reads(source == IMMEDIATE), .read_at(read_at), .read_data(immediate),
            .writes(sets && record[23:17] == k), .write_at(write_at), .write_data(record[64+:W]));
        assign {is_constant[k], sources[7*k+:7]} = source;
        assign constants[k*W+:W] = immediate | {W{source == ONES}};
    end
endmodule
