// The one module to replace by a macro. Each port reads at once, or gives zero, and writes the parts that it names.
module cgra_memory #(parameter DEPTH = 2, PART = 1, PARTS = 1, PORTS = 1, A = DEPTH > 1 ? $clog2(DEPTH) : 1) (
    input clk,
    input [PORTS-1:0] reads,
    input [PORTS*A-1:0] read_at, write_at,
    input [PORTS*PARTS-1:0] writes,
    input [PORTS*PARTS*PART-1:0] write_data,
    output [PORTS*PARTS*PART-1:0] read_data
);
    localparam WIDTH = PARTS * PART;
    reg [WIDTH-1:0] words[0:DEPTH-1];
    for (genvar p = 0; p < PORTS; p = p + 1) begin : port
        assign read_data[p*WIDTH+:WIDTH] = reads[p] ? words[read_at[p*A+:A]] : {WIDTH{1'b0}};
        if (PORTS == 1) begin : whole
            always @(posedge clk) if (writes != 0) begin : merge
                reg [WIDTH-1:0] word;
                integer k;
                word = words[write_at];
                for (k = 0; k < PARTS; k = k + 1) if (writes[k]) word[k*PART+:PART] = write_data[k*PART+:PART];
                words[write_at] <= word;
            end
        end else begin : parts
            // Two ports may write different parts of one word in the same cycle.
            for (genvar k = 0; k < PARTS; k = k + 1) begin : part
                always @(posedge clk)
                    if (writes[p*PARTS+k]) words[write_at[p*A+:A]][k*PART+:PART] <= write_data[p*WIDTH+k*PART+:PART];
            end
        end
    end
endmodule
