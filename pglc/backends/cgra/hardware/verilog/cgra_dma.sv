// Moves beats between external memory and the scratchpad, and assembles the records of a configuration.
// A request's tag comes back with its answer, and says where the data goes. Only dirty bytes are written back,
// and that cleans them, so the whole scratchpad is swept only once, after a reset.
module cgra_dma #(parameter BEAT = 4, BANKS = 1, A = 10, ROW = A - WORD_LOG - $clog2(BANKS), B = $clog2(BEAT)) (
    input clk, reset, is_blank, starts, sets,
    input [1023:0] command,
    output is_idle,
    output reg is_sweeping, has_record,
    output reg [127:0] record,
    output reg [BANKS-1:0] reads,
    output reg [BANKS*ROW-1:0] rows,
    output reg [BANKS*WORD-1:0] writes,
    output reg [BANKS*CELL-1:0] write_data,
    input [BANKS*CELL-1:0] read_data,
    output valid, write, last,
    input ready,
    output [63:0] address, tag,
    output reg [8*BEAT-1:0] data,
    output reg [BEAT-1:0] strobes,
    output [15:0] length,
    input answered,
    input [8*BEAT-1:0] answer,
    input [63:0] answer_tag
);
    wire is_configuration;
    wire [1:0] size;
    wire [63:0] outside, stride;
    wire [23:0] inside_at;
    wire [9:0] elements;
    cgra_rows generator (
        .clk(clk), .reset(reset), .starts(starts), .steps(valid && ready), .command(command), .is_busy(valid), .is_write(write),
        .is_configuration(is_configuration), .size(size), .outside(outside), .stride(stride), .inside_at(inside_at),
        .elements(elements), .length(length), .is_last(last));

    // A beat that runs downwards has its first element at the top.
    wire [B-1:0] first = stride[63] ? BEAT - (1 << size) : 0;
    wire [9:0] bytes = elements << size;
    assign address = outside - first;
    assign tag = {write, is_configuration, size, 9'(first), stride[8:0], bytes, inside_at};

    wire returns = valid && write, arrives = answered && !answer_tag[55];
    wire fills = arrives && !answer_tag[54], configures = arrives && answer_tag[54];
    wire [A-1:0] at = returns ? inside_at : answer_tag[23:0];
    wire [9:0] moved = returns ? bytes : answer_tag[33:24];
    wire [A-WORD_LOG-1:0] word = at[A-1:WORD_LOG];
    reg [ROW-1:0] swept;
    reg [8*BEAT-1:0] gathered;

    // Where in a beat the `k`th of its elements' bytes lies.
    function automatic [B-1:0] place_of(input [63:0] of, input [B-1:0] k);
        place_of = of[43+:B] + (k >> of[53:52]) * of[34+:B] + (k & ~({B{1'b1}} << of[53:52]));
    endfunction

    always @* begin : gather
        integer k;
        {gathered, k} = 0;
        if (arrives) for (k = 0; k < BEAT; k = k + 1) gathered[8*k+:8] = answer[8*place_of(answer_tag, k)+:8];
    end

    // Each bank has one of the words from `word` on, and its place among them is `own`.
    always @* begin : aim
        integer bank;
        {reads, rows, bank} = 0;
        for (bank = 0; bank < BANKS; bank = bank + 1) begin
            rows[bank*ROW+:ROW] = is_sweeping ? swept : word / BANKS + (bank < word % BANKS);
            reads[bank] = returns && ((bank - word) & (BANKS - 1)) * WORD < moved;
        end
    end

    always @* begin : fill
        integer bank, k;
        reg [A-1:0] own;
        reg [W-1:0] part;
        {write_data, own, part, bank, k} = 0;
        writes = {(BANKS * WORD){is_sweeping}};
        if (!is_sweeping && (fills || (returns && ready)))
            for (bank = 0; bank < BANKS; bank = bank + 1) begin
                own = (bank - word) & (BANKS - 1);
                part = gathered[own%(BEAT/WORD)*W+:W] << {at[WORD_LOG-1:0], 3'b0};
                for (k = 0; k < WORD; k = k + 1) begin
                    writes[bank*WORD+k] = A'(own * WORD + k - at[WORD_LOG-1:0]) < moved;
                    write_data[bank*CELL+9*k+:8] = returns ? read_data[bank*CELL+9*k+:8] : part[8*k+:8];
                end
            end
    end

    always @* begin : scatter
        integer k, bank, to;
        reg [9*BEAT-1:0] cells;
        reg [B-1:0] place;
        {data, strobes, cells, place, k, bank, to} = 0;
        if (returns) begin
            for (k = 0; k < BEAT / WORD; k = k + 1)
                for (bank = 0; bank < BANKS; bank = bank + 1)
                    if (((word + k) & (BANKS - 1)) == bank) cells[k*CELL+:CELL] = read_data[bank*CELL+:CELL];
            cells[CELL-1:0] = cells[CELL-1:0] >> 9 * at[WORD_LOG-1:0];
        end
        if (valid)
            for (k = 0; k < BEAT; k = k + 1) begin
                place = place_of(tag, k);
                if (k < bytes && (!write || cells[9*k+8]))
                    for (to = 0; to < BEAT; to = to + 1) if (place == to) {strobes[to], data[8*to+:8]} = {1'b1, cells[9*k+:8]};
            end
    end

    reg [17:0] unanswered;
    reg [3:0] filled;  // bytes of the record
    wire [4:0] total = filled + answer_tag[28:24];
    localparam TAKEN = BEAT < 16 ? BEAT : 16;
    assign is_idle = !valid && unanswered == 0;
    always @(posedge clk) begin : account
        integer k;
        if (reset) {unanswered, filled, swept, is_sweeping} <= is_blank ? 0 : 1;
        else begin
            if ((valid && ready) != answered) unanswered <= answered ? unanswered - 1'b1 : unanswered + 1'b1;
            if (configures) filled <= total[3:0];
            if (is_sweeping) {is_sweeping, swept} <= {~swept != {ROW{1'b0}}, swept + 1'b1};
        end
        has_record <= !reset && (sets || (configures && total[4]));
        if (sets) record <= command[127:0];
        else if (configures)
            for (k = 0; k < 16; k = k + TAKEN) if (filled == k) record[8*k+:8*TAKEN] <= gathered[8*TAKEN-1:0];
    end
endmodule
