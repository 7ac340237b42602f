// DMA's address generator: it walks the rows of a cgra_transfer, one beat at a time.
module cgra_rows (
    input clk, reset, starts, steps,
    input [1023:0] command,
    output reg is_busy, is_write, is_configuration,
    output reg [1:0] size,
    output reg [63:0] outside, stride,
    output reg [23:0] inside_at,
    output [9:0] elements,
    output [15:0] length,
    output is_last
);
    localparam OUTER = 5;
    reg [OUTER*64-1:0] outside_jumps;
    reg [OUTER*24-1:0] inside_jumps, rows, rows_left;
    reg [63:0] outside_row, outside_jump;
    reg [23:0] inside_row, inside_jump, count, left;
    reg [3:0] beat_log;
    reg [2:0] stepping;  // the innermost dimension that has rows left, counted from 1
    reg is_dense, is_first;
    wire ends_row = left <= 24'd1 << beat_log;
    wire [12:0] gap = stride[63] ? -stride[12:0] : stride[12:0];
    wire opens = is_first || !is_dense;
    assign elements = ends_row ? left[9:0] : 10'd1 << beat_log;
    assign is_last = ends_row || !is_dense;
    assign length = 16'(10'(elements - opens)) * gap + (16'(opens) << size);

    always @* begin : choose
        integer k;
        {stepping, outside_jump, inside_jump} = 0;
        for (k = 0; k < OUTER; k = k + 1)
            if (rows_left[24*k+:24] != 1) {stepping, outside_jump, inside_jump} = {3'(k + 1), outside_jumps[64*k+:64], inside_jumps[24*k+:24]};
    end

    always @(posedge clk) begin : step
        integer k;
        is_busy <= !reset && (starts || (is_busy && !(steps && ends_row && stepping == 0)));
        if (starts) begin
            {outside_jumps, stride, outside_row, outside} <= {command[8*56-1:0], command[63:0]};
            {inside_row, inside_at, count, left} <= {{2{command[8*56+:24]}}, {2{command[8*100+:24]}}};
            {size, beat_log, is_dense, is_write, is_configuration} <= {command[8*104+:2], command[8*108+:4], command[8*112], command[8*116], command[8*120]};
            is_first <= 1'b1;
            for (k = 0; k < OUTER; k = k + 1) begin
                inside_jumps[24*k+:24] <= command[8*60+32*k+:24];
                rows[24*k+:24] <= command[8*80+32*k+:24];
                rows_left[24*k+:24] <= command[8*80+32*k+:24];
            end
        end else if (steps && ends_row) begin
            {outside_row, outside} <= {2{outside_row + outside_jump}};
            {inside_row, inside_at} <= {2{inside_row + inside_jump}};
            {left, is_first} <= {count, 1'b1};
            for (k = 0; k < OUTER; k = k + 1)
                if (k + 1 >= stepping) rows_left[24*k+:24] <= k + 1 == stepping ? rows_left[24*k+:24] - 1'b1 : rows[24*k+:24];
        end else if (steps) begin
            outside <= outside + (stride << beat_log);
            inside_at <= inside_at + (24'd1 << beat_log << size);
            {left, is_first} <= {left - (24'd1 << beat_log), 1'b0};
        end
    end
endmodule
