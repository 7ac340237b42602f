// A tile: a switch box and a unit for each lane, under one instruction. In a bubble, an instruction that makes a
// state gives its last value again, which keeps that value on its routes until the next iteration wants it.
module cgra_tile #(
    parameter KIND = 0, LANES = 1, TRACKS = 1, REGISTERS = 0, CONTEXTS = 1, LATENCY = 1, LONG_LATENCY = 1, BANKS = 1, A = 10,
    C = CONTEXTS > 1 ? $clog2(CONTEXTS) : 1, ROW = A - WORD_LOG - $clog2(BANKS), LINK = LANES * TRACKS * W
) (
    input clk, clear, go, is_running, has_moved, was_stalled,
    input [7:0] number,
    input [C-1:0] slot,
    input [STAGES*FLIGHT-1:0] flight,
    input uses_lanes, has_outer_lanes,
    input [5:0] last_lanes,
    input has_record,
    input [127:0] record,
    input is_reading,
    input [39:0] place,
    output [W-1:0] answer,
    output halts,
    input [4*LANES*W-1:0] neighbours,
    output [LANES*W-1:0] results,
    input [4*LINK-1:0] links_in,
    output [4*LINK-1:0] links_out,
    input is_granted,
    output wants_turn, is_busy,
    output [BANKS-1:0] reads,
    output [BANKS*ROW-1:0] rows,
    output [BANKS*WORD-1:0] writes,
    output [BANKS*CELL-1:0] write_data,
    input [BANKS*CELL-1:0] read_data,
    output [ERRAND-1:0] errand,
    input [4:0] external_lane,
    input [LANES-1:0] external_done,
    input [W-1:0] external_data
);
    localparam OUTPUTS = 4 * TRACKS + REGISTERS, S = $clog2(LINKS + OUTPUTS), TAG = C + 11;
    localparam HAS_LONG = KIND == UNIT_MUL || KIND == UNIT_FPU;
    wire is_mine = has_record && record[7:0] == number;
    wire sets = is_mine && record[9:8] == VALUE;
    wire [7:0] field = record[23:16];
    wire [LANES-1:0] short_lanes = ~({LANES{1'b1}} << last_lanes);

    wire [OUTPUTS*(S+1)-1:0] routes;
    cgra_routes #(.CONTEXTS(CONTEXTS), .OUTPUTS(OUTPUTS)) router (
        .clk(clk), .clear(clear), .is_running(is_running), .loads(is_mine && record[9:8] == ROUTE), .slot(slot),
        .record(record), .routes(routes));

    wire issues, is_long_done;
    wire [FLIGHT-1:0] iteration;
    wire [5:0] opcode, mode;
    wire [6:0] bits, flags;
    wire [2:0] depth, is_constant;
    wire [20:0] sources;
    wire [3*W-1:0] constants;
    wire [LATENCY-1:0] enables;
    wire [LONG_LATENCY-1:0] long_enables;
    wire [W-1:0] kept;
    wire [LANES*W-1:0] replayed;
    wire [2:0] first_from = iteration[3:1], last_from = iteration[6:4];
    wire [LANES-1:0] active = iteration[7] ? short_lanes : {LANES{1'b1}};

    if (KIND == UNIT_RF) begin : idle
        assign {issues, is_long_done, iteration, opcode, mode, bits, flags, depth, sources, constants} = 0;
        assign {enables, long_enables, kept, replayed, answer} = 0;
        assign is_constant = 3'b111;
    end else begin : control
        cgra_decoder #(.CONTEXTS(CONTEXTS)) decoder (
            .clk(clk), .clear(clear), .is_running(is_running), .loads(is_mine && record[9:8] == INSTRUCTION), .sets(sets),
            .slot(slot), .record(record), .flight(flight), .issues(issues), .iteration(iteration), .opcode(opcode),
            .mode(mode), .bits(bits), .flags(flags), .depth(depth), .is_constant(is_constant), .sources(sources),
            .constants(constants));

        // A tag is {slot, bits, keeps_some, captures, replays, is_real}.
        wire is_state = flags[6], is_long = HAS_LONG && (opcode == OP_FDIV || opcode == OP_SQRT || (KIND == UNIT_MUL && opcode != OP_MUL));
        wire captures = issues && is_state && iteration[8];
        wire [TAG-1:0] tag = {is_state ? slot : C'(0), issues ? bits : 7'b0, captures && has_outer_lanes && iteration[7], captures, is_state && !issues, issues};
        wire [TAG-1:0] short_tag, long_tag;
        cgra_tags #(.LATENCY(LATENCY), .WIDTH(TAG)) tags (
            .clk(clk), .clear(clear), .go(go), .given(is_long ? TAG'(0) : tag), .enables(enables), .finished(short_tag));
        if (HAS_LONG)
            cgra_tags #(.LATENCY(LONG_LATENCY), .WIDTH(TAG)) long_tags (
                .clk(clk), .clear(clear), .go(go), .given(is_long ? tag : TAG'(0)), .enables(long_enables), .finished(long_tag));
        else assign {long_enables, long_tag} = 0;
        wire [TAG-1:0] finished = short_tag | long_tag;
        assign is_long_done = long_tag[0];
        assign kept = ~({W{1'b1}} << finished[10:4]);

        wire is_read = is_reading && place[7:0] == number, sets_state = sets && field >= STATE;
        wire [LANES-1:0] captured = {LANES{has_moved && finished[2]}} & (finished[3] ? short_lanes : {LANES{1'b1}});
        cgra_memory #(.DEPTH(CONTEXTS), .PART(W), .PARTS(LANES)) states (
            .clk(clk), .reads(is_read || finished[1]), .read_at(is_read ? place[32+:C] : finished[11+:C]), .read_data(replayed),
            .writes(!sets_state ? captured : field == STATE ? {LANES{1'b1}} : LANES'(1)),
            .write_at(sets_state ? record[32+:C] : finished[11+:C]), .write_data(sets_state ? {LANES{record[64+:W]}} : results));
        assign answer = is_read ? replayed[place[28:24]%LANES*W+:W] : {W{1'b0}};
    end

    // Only the units that read the counters have forms.
    localparam FORM_COUNT = KIND == UNIT_ALU ? 2 : KIND == UNIT_LSU ? 1 : 0, SPREAD = KIND == UNIT_LSU ? A : 64;
    for (genvar k = 0; k < 2; k = k + 1) begin : form
        wire [63:0] value, step;
        wire [LANES*SPREAD-1:0] values;
        if (k < FORM_COUNT) begin : present
            cgra_form #(.CONTEXTS(CONTEXTS)) generator (
                .clk(clk), .go(go), .is_used(issues && (KIND == UNIT_LSU || opcode == OP_COMPARE || (k == 0 && opcode == OP_INDEX))),
                .slot(slot), .last_from(last_from), .sets(sets && field[7:3] == FORMS / 8 + k), .field(field[2:0]),
                .set_slot(record[32+:C]), .set_value(record[127:64]), .value(value), .lane_step(step));
            cgra_spread #(.LANES(LANES), .WIDTH(SPREAD)) spread (.first(value[SPREAD-1:0]), .step(step[SPREAD-1:0]), .values(values));
        end else assign {value, step, values} = 0;
    end

    wire [LANES-1:0] predicates;
    wire [LANES*W-1:0] indices, stored, loaded;
    for (genvar l = 0; l < LANES; l = l + 1) begin : lane
        wire is_on = l == 0 || uses_lanes;
        wire [LATENCY-1:0] own = enables & {LATENCY{is_on}};
        wire [LONG_LATENCY-1:0] long_own = long_enables & {LONG_LATENCY{is_on}};
        wire [3*W-1:0] operands;
        wire [W-1:0] short_result, long_result;
        wire [4*W-1:0] near;
        wire [4*TRACKS*W-1:0] arriving, leaving;
        wire [WORK-1:0] work = {bits[6], mode, opcode, operands};
        for (genvar way = 0; way < 4; way = way + 1) begin : side
            assign near[way*W+:W] = neighbours[(way*LANES+l)*W+:W];
            assign arriving[way*TRACKS*W+:TRACKS*W] = links_in[way*LINK+l*TRACKS*W+:TRACKS*W];
            assign links_out[way*LINK+l*TRACKS*W+:TRACKS*W] = leaving[way*TRACKS*W+:TRACKS*W];
        end
        cgra_switch #(.TRACKS(TRACKS), .REGISTERS(REGISTERS)) switch_box (
            .clk(clk), .go(go && is_on), .routes(routes), .sources({sources[14+:S], sources[7+:S], sources[0+:S]}),
            .is_constant(is_constant), .constants(constants), .neighbours(near), .links_in(arriving), .links_out(leaving),
            .operands(operands), .raw(is_long_done ? long_result : short_result), .kept(kept), .state(replayed[l*W+:W]),
            .result(results[l*W+:W]));
        assign predicates[l] = operands[0];
        if (KIND == UNIT_ALU) begin : alu
            cgra_alu #(.LATENCY(LATENCY)) unit (
                .clk(clk), .enables(own), .work(work), .first(form[0].values[l*64+:64]), .second(form[1].values[l*64+:64]),
                .is_last(last_from <= mode[2:0]), .result(short_result));
        end else if (KIND == UNIT_MUL) begin : mul
            cgra_product #(.LATENCY(LATENCY)) unit (.clk(clk), .enables(own), .work(work), .result(short_result));
            cgra_quotient #(.LATENCY(LONG_LATENCY)) long_unit (
                .clk(clk), .enables(long_own), .work(work & {WORK{long_own[0]}}), .result(long_result));
        end else if (KIND == UNIT_FPU) begin : fpu
            cgra_fused #(.LATENCY(LATENCY)) unit (.clk(clk), .enables(own), .work(work), .result(short_result));
            cgra_recurrence #(.LATENCY(LONG_LATENCY)) long_unit (
                .clk(clk), .enables(long_own), .work(work & {WORK{long_own[0]}}), .result(long_result));
        end else if (KIND == UNIT_LSU) begin : lsu
            assign indices[l*W+:W] = operands[W+:W];
            assign stored[l*W+:W] = {operands[2*W+8+:W-8], operands[2*W+1+:7] & {7{bits != 1}}, operands[2*W]};
            cgra_delay #(.LATENCY(LATENCY)) unit (.clk(clk), .enables(own), .work(loaded[l*W+:W]), .result(short_result));
        end else assign short_result = 0;
        if (!HAS_LONG) assign long_result = 0;
    end
    assign halts = KIND == UNIT_ALU && go && issues && opcode == OP_HALT && iteration[9] && (predicates & active) == 0;

    if (KIND == UNIT_LSU) begin : memory
        wire is_store = opcode == OP_STORE, is_external = flags[2], is_single = !flags[3];
        wire is_due = issues && (flags[1:0] == 0 || (flags[0] ? first_from : last_from) <= depth);
        wire [LANES-1:0] accessed = !is_due ? LANES'(0) : !is_single ? active : is_store || !uses_lanes ? LANES'(1) : {LANES{1'b1}};
        wire [5:0] count = is_single ? 6'd1 : iteration[7] ? last_lanes : 6'(LANES);
        wire [4:0] at = external_lane % LANES;
        wire [63:0] scale;
        cgra_memory #(.DEPTH(CONTEXTS), .PART(64)) scales (
            .clk(clk), .reads(is_external), .read_at(slot), .read_data(scale),
            .writes(sets && field == SCALE), .write_at(record[32+:C]), .write_data(record[127:64]));
        cgra_access #(.LANES(LANES), .BANKS(BANKS), .A(A)) crossbar (
            .clk(clk), .clear(clear), .go(go), .was_stalled(was_stalled), .is_granted(is_granted), .is_store(is_store),
            .is_external(is_external), .size(flags[5:4]), .accessed(accessed), .wanted(predicates), .addresses(form[0].values),
            .values(stored), .loaded(loaded), .wants_turn(wants_turn), .is_busy(is_busy), .reads(reads), .rows(rows),
            .writes(writes), .write_data(write_data), .read_data(read_data), .external_done(external_done),
            .external_data(external_data));
        assign errand = !(is_granted && is_external) ? ERRAND'(0) : {
            stored[at*W+:W], indices[at*W+:W], predicates[at], scale, form[0].step, form[0].value, count, flags[5:4],
            mode[UNSIGNED], is_single, is_store, 1'b1
        };
    end else assign {wants_turn, is_busy, reads, rows, writes, write_data, errand} = 0;
endmodule
