// The counters of a loop nest. Every II cycles they start an iteration, or a bubble while the pipeline drains.
module cgra_counters (
    input clk, reset, starts, runs, is_stalled, halts,
    input [1023:0] command,
    output go, is_idle,
    output reg is_running, has_moved, was_stalled, uses_lanes, has_outer_lanes,
    output reg [7:0] slot,
    output reg [5:0] last_lanes,
    output reg [STAGES*FLIGHT-1:0] flight
);
    reg [LEVELS*64-1:0] lasts, counts;
    reg [63:0] steps;
    reg [7:0] last_slot;
    reg [5:0] drain, bubbles;
    reg [2:0] drained_levels, lane_level, open_level, run_level, first_from, last_from;
    reg [LEVELS-1:0] is_first, is_last;
    reg is_priming, has_more, is_halted;
    assign go = is_running && !is_stalled;
    assign is_idle = !is_running && !is_priming;

    always @* begin : levels
        integer k;
        {first_from, last_from} = 0;
        for (k = 0; k < LEVELS; k = k + 1) begin
            is_last[k] = open_level == k ? is_halted : counts[64*k+:64] == lasts[64*k+:64];
            if (!is_first[k]) first_from = k + 1;
            if (!is_last[k]) last_from = k + 1;
        end
    end
    wire wraps = is_priming || (go && slot == last_slot), shifts = wraps && (has_more || bubbles != 0);
    wire iterates = shifts && bubbles == 0;
    wire counts_down = last_from <= run_level + 3'd1, ends = last_from == 0 || (counts_down && steps == 1);
    wire drains = ends || last_from <= drained_levels;
    wire is_short = !uses_lanes || is_last[lane_level], captures = drains || (has_outer_lanes && last_from <= 1);

    always @(posedge clk) begin : step
        integer k;
        reg [STAGES*FLIGHT-1:0] next;
        has_moved <= go;
        was_stalled <= is_running && is_stalled;
        is_priming <= runs && !reset;
        is_running <= !reset && (wraps ? shifts : is_running);
        if (starts || go) slot <= starts || wraps ? 8'd0 : slot + 1'b1;
        if (starts) begin
            lasts <= command[LEVELS*64-1:0];
            {last_slot, drain} <= {command[8*48+:8] - 1'b1, command[8*52+:6] - 1'b1};
            {drained_levels, lane_level, last_lanes, open_level} <= {command[8*60+:3], command[8*64+:3], command[8*68+:6], command[8*72+:3]};
            {uses_lanes, has_outer_lanes} <= {command[8*64+:3] != 7, command[8*64+:3] == 0};
        end
        if (runs) {steps, run_level, has_more} <= {command[63:0], command[64+:3], 1'b1};
        else if (iterates) begin
            has_more <= !ends;
            if (counts_down) steps <= steps - 1'b1;
        end
        if (starts) bubbles <= command[8*56];
        else if (shifts) bubbles <= !iterates ? bubbles - 1'b1 : drains ? drain : 6'd0;
        is_halted <= !starts && (is_halted ? !iterates : halts);
        for (k = 0; k < LEVELS; k = k + 1)
            if (starts || (iterates && k + 1 >= last_from && !(is_first[k] && k >= last_from))) begin
                is_first[k] <= starts || k >= last_from;
                counts[64*k+:64] <= starts || k >= last_from ? 64'd0 : counts[64*k+:64] + 1'b1;
            end
        // The iterations that were started before a halt took effect must not halt the loop's next run.
        next = {flight[(STAGES-1)*FLIGHT-1:0], iterates ? {1'b1, captures, is_short, last_from, first_from, 1'b1} : FLIGHT'(0)};
        if (shifts && iterates && is_halted) for (k = 0; k < STAGES; k = k + 1) next[k*FLIGHT+9] = 1'b0;
        // Each group of stages moves only if the kernel has that many, so that the rest need no clock.
        for (k = 0; k < STAGES; k = k + 4)
            if (starts || (shifts && k <= drain)) flight[k*FLIGHT+:4*FLIGHT] <= starts ? {(4 * FLIGHT){1'b0}} : next[k*FLIGHT+:4*FLIGHT];
    end
endmodule
