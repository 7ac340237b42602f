// A load-store tile's crossbar to the banks. A bank serves the lanes that want one word, and the rest wait.
// All tiles make a first try together. After that they take turns, as they do for the external port.
module cgra_access #(parameter LANES = 1, BANKS = 1, A = 10, ROW = A - WORD_LOG - $clog2(BANKS)) (
    input clk, clear, go, was_stalled, is_granted, is_store, is_external,
    input [1:0] size,
    input [LANES-1:0] accessed, wanted,
    input [LANES*A-1:0] addresses,
    input [LANES*W-1:0] values,
    output reg [LANES*W-1:0] loaded,
    output wants_turn, is_busy,
    output reg [BANKS-1:0] reads,
    output reg [BANKS*ROW-1:0] rows,
    output reg [BANKS*WORD-1:0] writes,
    output reg [BANKS*CELL-1:0] write_data,
    input [BANKS*CELL-1:0] read_data,
    input [LANES-1:0] external_done,
    input [W-1:0] external_data
);
    reg [LANES-1:0] served, banked;
    reg [LANES*W-1:0] gathered;
    wire [LANES-1:0] pending = accessed & ~served;
    wire [LANES-1:0] trying = !is_external && (!was_stalled || is_granted) ? pending : {LANES{1'b0}};
    wire [LANES-1:0] done = banked | external_done & {LANES{is_granted}};
    assign wants_turn = was_stalled && pending != 0;
    assign is_busy = (pending & ~done) != 0;

    always @* begin : arbitrate
        integer lane, bank, k;
        reg [A-1:0] address;
        reg [W-1:0] value;
        {reads, rows, writes, write_data, banked, address, value} = 0;
        {lane, bank, k} = 0;
        if (trying != 0)
            for (bank = 0; bank < BANKS; bank = bank + 1)
                for (lane = 0; lane < LANES; lane = lane + 1) begin
                    address = addresses[lane*A+:A];
                    if (trying[lane] && (address >> WORD_LOG) % BANKS == bank && (!reads[bank] || rows[bank*ROW+:ROW] == address[A-1-:ROW])) begin
                        if (!reads[bank]) rows[bank*ROW+:ROW] = address[A-1-:ROW];
                        {reads[bank], banked[lane]} = 2'b11;
                        value = values[lane*W+:W] << {address[WORD_LOG-1:0], 3'b0};
                        for (k = 0; k < WORD; k = k + 1)
                            if (is_store && wanted[lane] && (WORD_LOG'(k) ^ address[WORD_LOG-1:0]) >> size == 0) begin
                                writes[bank*WORD+k] = 1'b1;
                                write_data[bank*CELL+9*k+:9] = {1'b1, value[8*k+:8]};
                            end
                    end
                end
        if (is_store) reads = 0;
    end

    always @* begin : collect
        integer lane, bank, k;
        reg [W-1:0] word;
        loaded = gathered;
        {word, lane, bank, k} = 0;
        if (done != 0)
            for (lane = 0; lane < LANES; lane = lane + 1) begin
                word = 0;
                for (bank = 0; bank < BANKS; bank = bank + 1)
                    if ((addresses[lane*A+:A] >> WORD_LOG) % BANKS == bank)
                        for (k = 0; k < WORD; k = k + 1) word[8*k+:8] = read_data[bank*CELL+9*k+:8];
                if (done[lane]) loaded[lane*W+:W] = is_external ? external_data : word >> {addresses[lane*A+:WORD_LOG], 3'b0};
            end
    end

    always @(posedge clk) begin : wait_for_others
        integer lane;
        served <= go || clear ? {LANES{1'b0}} : served | done;
        for (lane = 0; lane < LANES; lane = lane + 1)
            if (done[lane] && !go && !is_store) gathered[lane*W+:W] <= loaded[lane*W+:W];
    end
endmodule
