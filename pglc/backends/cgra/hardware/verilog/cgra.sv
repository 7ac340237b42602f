// The array. A driver gives it the commands of cgra_device.h: `verb`, and the bytes of the union in `command`.
// It has two ports to external memory, for DMA and for irregular accesses. A request waits for `ready`, moves the
// bytes in `strobes`, and is answered with its tag, in order. It adds `length` bytes to a run of bursts.
// A reset sweeps the scratchpad, unless `is_blank` says that it holds zeros.
module cgra (
    input clk, reset, is_blank, command_valid,
    input [2:0] verb,
    input [1023:0] command,
    output command_ready,
    output [63:0] answer,
    output is_steady, is_draining, is_stalled,
    output dma_valid, dma_write, dma_last, array_valid, array_write, array_last,
    input dma_ready, dma_answered, array_ready, array_answered,
    output [63:0] dma_address, dma_tag, array_address, array_tag,
    output [15:0] dma_length, array_length,
    output [8*CGRA_BEAT-1:0] dma_data,
    output [CGRA_BEAT-1:0] dma_strobes,
    output [W-1:0] array_data,
    output [WORD-1:0] array_strobes,
    input [8*CGRA_BEAT-1:0] dma_answer,
    input [W-1:0] array_answer,
    input [63:0] dma_answer_tag, array_answer_tag
);
    localparam LANES = CGRA_LANES, BANKS = CGRA_BANKS, TILES = CGRA_ROWS * CGRA_COLUMNS, A = $clog2(CGRA_BYTES);
    localparam C = CGRA_CONTEXTS > 1 ? $clog2(CGRA_CONTEXTS) : 1, ROW = A - WORD_LOG - $clog2(BANKS);
    localparam LINK = LANES * CGRA_TRACKS * W, PORTS = CGRA_LSUS + 1;

    wire go, is_running, has_moved, was_stalled, uses_lanes, has_outer_lanes, is_array_idle, is_dma_idle, is_sweeping, has_record;
    wire [7:0] slot;
    wire [5:0] last_lanes;
    wire [STAGES*FLIGHT-1:0] flight;
    wire [127:0] record;
    wire [4:0] external_lane;
    wire [31:0] external_done;
    wire [TILES-1:0] busy, halts;

    assign command_ready = !is_sweeping && (verb == TRANSFER ? !dma_valid : verb != WAIT || (is_array_idle && is_dma_idle));
    wire takes = command_valid && command_ready, clear = reset || (takes && verb == START);
    assign is_stalled = is_running && busy != 0;
    assign {is_steady, is_draining} = {go && flight[0], go && !flight[0]};

    cgra_counters counters (
        .clk(clk), .reset(reset), .starts(clear), .runs(takes && verb == RUN), .is_stalled(busy != 0), .halts(halts != 0),
        .command(command), .go(go), .is_idle(is_array_idle), .is_running(is_running), .has_moved(has_moved),
        .was_stalled(was_stalled), .uses_lanes(uses_lanes), .has_outer_lanes(has_outer_lanes), .slot(slot),
        .last_lanes(last_lanes), .flight(flight));

    // Every bank has a port for DMA, which is the first, and one for each load-store tile.
    for (genvar p = 0; p < PORTS; p = p + 1) begin : port
        wire [BANKS-1:0] reads;
        wire [BANKS*ROW-1:0] rows;
        wire [BANKS*WORD-1:0] writes;
        wire [BANKS*CELL-1:0] write_data, read_data;
    end
    for (genvar b = 0; b < BANKS; b = b + 1) begin : bank
        wire [PORTS-1:0] reads;
        wire [PORTS*ROW-1:0] rows;
        wire [PORTS*WORD-1:0] writes;
        wire [PORTS*CELL-1:0] write_data, read_data;
        for (genvar p = 0; p < PORTS; p = p + 1) begin : link
            assign reads[p] = port[p].reads[b];
            assign rows[p*ROW+:ROW] = port[p].rows[b*ROW+:ROW];
            assign writes[p*WORD+:WORD] = port[p].writes[b*WORD+:WORD];
            assign write_data[p*CELL+:CELL] = port[p].write_data[b*CELL+:CELL];
            assign port[p].read_data[b*CELL+:CELL] = read_data[p*CELL+:CELL];
        end
        cgra_memory #(.DEPTH(CGRA_BYTES / BANKS / WORD), .PART(9), .PARTS(WORD), .PORTS(PORTS)) memory (
            .clk(clk), .reads(reads), .read_at(rows), .read_data(read_data), .writes(writes), .write_at(rows), .write_data(write_data));
    end

    cgra_dma #(.BEAT(CGRA_BEAT), .BANKS(BANKS), .A(A)) dma (
        .clk(clk), .reset(reset), .is_blank(is_blank), .starts(takes && verb == TRANSFER), .sets(takes && verb == SET),
        .command(command), .is_idle(is_dma_idle), .is_sweeping(is_sweeping), .has_record(has_record), .record(record),
        .reads(port[0].reads), .rows(port[0].rows), .writes(port[0].writes), .write_data(port[0].write_data), .read_data(port[0].read_data),
        .valid(dma_valid), .write(dma_write), .last(dma_last), .ready(dma_ready), .address(dma_address), .tag(dma_tag),
        .data(dma_data), .strobes(dma_strobes), .length(dma_length), .answered(dma_answered), .answer(dma_answer),
        .answer_tag(dma_answer_tag));

    for (genvar t = 0; t < TILES; t = t + 1) begin : mesh
        wire [LANES*W-1:0] results;
        wire [4*LINK-1:0] links;
    end
    for (genvar t = 0; t < TILES; t = t + 1) begin : place
        localparam integer KIND = CGRA_KINDS[8*t+:8], PORT = CGRA_PORTS[16*t+:16], Y = t / CGRA_COLUMNS, X = t % CGRA_COLUMNS;
        localparam IS_LSU = KIND == UNIT_LSU, OWN_BANKS = IS_LSU ? BANKS : 1, OWN_A = IS_LSU ? A : 10;
        localparam integer LATENCY = CGRA_LATENCIES[8*KIND+:8], LONG_LATENCY = CGRA_LONG_LATENCIES[8*KIND+:8], REGISTERS = CGRA_REGISTERS[8*KIND+:8];
        localparam OWN_ROW = OWN_A - WORD_LOG - $clog2(OWN_BANKS);
        wire [4*LANES*W-1:0] neighbours;
        wire [4*LINK-1:0] links_in;
        // North, east, south and west.
        for (genvar way = 0; way < 4; way = way + 1) begin : side
            localparam integer OTHER_Y = Y + (way == 2 ? 1 : way == 0 ? -1 : 0), OTHER_X = X + (way == 1 ? 1 : way == 3 ? -1 : 0);
            if (OTHER_Y >= 0 && OTHER_Y < CGRA_ROWS && OTHER_X >= 0 && OTHER_X < CGRA_COLUMNS) begin : joined
                assign neighbours[way*LANES*W+:LANES*W] = mesh[OTHER_Y*CGRA_COLUMNS+OTHER_X].results;
                assign links_in[way*LINK+:LINK] = mesh[OTHER_Y*CGRA_COLUMNS+OTHER_X].links[(way^2)*LINK+:LINK];
            end else begin : open
                assign neighbours[way*LANES*W+:LANES*W] = 0;
                assign links_in[way*LINK+:LINK] = 0;
            end
        end

        // These gather what this tile and all before it have to say. The first tile that wants a turn has it.
        wire wants_turn, is_taken, is_wanted;
        wire [ERRAND-1:0] errand, errands;
        wire [W-1:0] own_answer, answers;
        if (t == 0) begin : first
            assign is_taken = 0;
            assign {errands, answers} = {errand, own_answer};
        end else begin : later
            assign is_taken = place[t-1].is_wanted;
            assign errands = IS_LSU ? place[t-1].errands | errand : place[t-1].errands;
            assign answers = place[t-1].answers | own_answer;
        end
        assign is_wanted = is_taken || wants_turn;

        wire [OWN_BANKS-1:0] reads;
        wire [OWN_BANKS*OWN_ROW-1:0] rows;
        wire [OWN_BANKS*WORD-1:0] writes;
        wire [OWN_BANKS*CELL-1:0] write_data, read_data;
        if (IS_LSU) begin : banked
            assign port[PORT].reads = reads;
            assign port[PORT].rows = rows;
            assign port[PORT].writes = writes;
            assign port[PORT].write_data = write_data;
            assign read_data = port[PORT].read_data;
        end else assign read_data = 0;

        cgra_tile #(
            .KIND(KIND), .LANES(LANES), .TRACKS(CGRA_TRACKS), .REGISTERS(REGISTERS), .CONTEXTS(CGRA_CONTEXTS), .LATENCY(LATENCY),
            .LONG_LATENCY(LONG_LATENCY), .BANKS(OWN_BANKS), .A(OWN_A)
        ) tile (
            .clk(clk), .clear(clear), .go(go), .is_running(is_running), .has_moved(has_moved), .was_stalled(was_stalled),
            .number(8'(t)), .slot(slot[C-1:0]), .flight(flight), .uses_lanes(uses_lanes), .has_outer_lanes(has_outer_lanes),
            .last_lanes(last_lanes), .has_record(has_record), .record(record), .is_reading(command_valid && verb == READ),
            .place(command[39:0]), .answer(own_answer), .halts(halts[t]), .neighbours(neighbours), .results(mesh[t].results),
            .links_in(links_in), .links_out(mesh[t].links), .is_granted(wants_turn && !is_taken), .wants_turn(wants_turn),
            .is_busy(busy[t]), .reads(reads), .rows(rows), .writes(writes), .write_data(write_data), .read_data(read_data),
            .errand(errand), .external_lane(external_lane), .external_done(external_done[LANES-1:0]), .external_data(array_answer));
    end
    assign answer = {{(65 - W){place[TILES-1].answers[W-1]}}, place[TILES-1].answers[W-2:0]};

    assign array_last = 1'b1;
    cgra_external external (
        .clk(clk), .clear(clear), .errand(place[TILES-1].errands), .lane(external_lane), .done(external_done), .valid(array_valid),
        .ready(array_ready), .write(array_write), .address(array_address), .tag(array_tag), .data(array_data),
        .strobes(array_strobes), .length(array_length), .answered(array_answered), .answer_tag(array_answer_tag));
endmodule
