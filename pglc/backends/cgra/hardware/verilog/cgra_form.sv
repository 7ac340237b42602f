// For each context, an affine form of the counters. It only adds, by the step for the level that moves.
module cgra_form #(parameter CONTEXTS = 1, C = CONTEXTS > 1 ? $clog2(CONTEXTS) : 1) (
    input clk, go, is_used,
    input [C-1:0] slot,
    input [2:0] last_from,
    input sets,
    input [2:0] field,
    input [C-1:0] set_slot,
    input [63:0] set_value,
    output [63:0] value, lane_step
);
    localparam A = $clog2(CONTEXTS * LEVELS);
    wire [63:0] step;
    wire [A-1:0] read_at = slot * LEVELS + last_from - 1, write_at = set_slot * LEVELS + field;
    cgra_memory #(.DEPTH(CONTEXTS * LEVELS), .PART(64)) steps (
        .clk(clk), .reads(is_used && last_from != 0), .read_at(read_at), .read_data(step),
        .writes(sets && field < LEVELS), .write_at(write_at), .write_data(set_value));
    cgra_memory #(.DEPTH(CONTEXTS), .PART(64)) lane_steps (
        .clk(clk), .reads(is_used), .read_at(slot), .read_data(lane_step),
        .writes(sets && field == LANE_STEP), .write_at(set_slot), .write_data(set_value));
    cgra_memory #(.DEPTH(CONTEXTS), .PART(64)) values (
        .clk(clk), .reads(is_used), .read_at(slot), .read_data(value),
        .writes(sets ? field == FORM_START : go && is_used), .write_at(sets ? set_slot : slot),
        .write_data(sets ? set_value : value + step));
endmodule
