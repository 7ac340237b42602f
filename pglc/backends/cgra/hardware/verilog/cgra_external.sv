// The array's own port to external memory. It takes the lanes of one access in turn, even those that want nothing,
// so that time does not depend on data. A tag is {is_store, lane}.
module cgra_external (
    input clk, clear,
    input [ERRAND-1:0] errand,
    output [4:0] lane,
    output [31:0] done,
    output reg valid,
    input ready,
    output write,
    output [63:0] address, tag,
    output reg [W-1:0] data,
    output reg [WORD-1:0] strobes,
    output [15:0] length,
    input answered,
    input [63:0] answer_tag
);
    wire [W-1:0] value, given_index;
    wire [63:0] scale, step, first;
    wire [5:0] lanes;
    wire [1:0] size;
    wire wanted, is_unsigned, is_single, is_active;
    assign {value, given_index, wanted, scale, step, first, lanes, size, is_unsigned, is_single, write, is_active} = errand;

    reg [5:0] next;
    reg [4:0] asking;
    reg [63:0] base;
    reg [W-1:0] index;
    reg is_negative;
    wire takes = is_active && next < lanes && (!valid || ready);
    wire completes = is_active && (write ? valid && ready : answered && !answer_tag[5]);
    wire [4:0] completed = write ? asking : answer_tag[4:0];
    assign lane = next[4:0];
    assign done = !completes ? 32'd0 : is_single ? ~32'd0 : 32'd1 << completed;
    assign address = base + index * scale - (is_negative ? scale << 32 : 64'd0);
    assign {tag, length} = {58'd0, write, asking, 16'd1 << size};

    always @(posedge clk) begin
        valid <= !clear && (takes || (valid && !ready));
        if (clear || (completes && completed == lanes - 1'b1)) next <= 0;
        else if (takes) next <= next + 1'b1;
        if (takes) begin
            {asking, data, index} <= {lane, value, unsigned_operand(given_index, !is_unsigned)};
            is_negative <= W == 32 && !is_unsigned && given_index[W-1];
            base <= next == 0 ? first : base + step;
            strobes <= wanted ? ~({WORD{1'b1}} << (4'd1 << size)) : {WORD{1'b0}};
        end
    end
endmodule
