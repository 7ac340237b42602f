// A value for each lane, `step` apart. Each is one addition from an earlier lane's.
module cgra_spread #(parameter LANES = 1, WIDTH = 64) (
    input [WIDTH-1:0] first, step,
    output reg [LANES*WIDTH-1:0] values
);
    always @* begin : add
        integer half, lane;
        values[WIDTH-1:0] = first;
        for (half = 1; half < LANES; half = 2 * half)
            for (lane = 0; lane < half; lane = lane + 1)
                values[(half+lane)*WIDTH+:WIDTH] = values[lane*WIDTH+:WIDTH] + step * half;
    end
endmodule
