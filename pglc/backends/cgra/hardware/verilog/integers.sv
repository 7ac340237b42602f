// Integer arithmetic. Operands are sign-extended, and the switch box extends each result from its own width.

function automatic accepts(input [5:0] mode, input [63:0] a, input [63:0] b);
    reg is_less;
    is_less = (a < b) ^ (!mode[UNSIGNED] && a[63] != b[63]);
    accepts = is_less ? mode[LESS] : a == b ? mode[EQUAL] : mode[GREATER];
endfunction

function automatic [W-1:0] unsigned_operand(input [W-1:0] a, input is_wide);
    unsigned_operand = is_wide ? a : W'(a[31:0]);
endfunction

// `first` and `second` are the two affine forms of the counters.
function automatic [W-1:0] logic_result(input [WORK-1:0] work, input [63:0] first, input [63:0] second, input is_last);
    /*verilator no_inline_task*/
    reg [W-1:0] a, b, c;
    reg [W:0] sum, filled;
    reg [5:0] opcode, mode, places;
    reg subtracts, is_less;
    {mode, opcode, c, b, a} = work[WORK-2:0];
    subtracts = opcode != OP_ADD;
    sum = (opcode == OP_ABS ? {(W + 1){1'b0}} : {1'b0, a}) + {1'b0, (opcode == OP_ABS ? a : b) ^ {W{subtracts}}} + subtracts;
    is_less = !sum[W] ^ (a[W-1] != b[W-1] && !(opcode == OP_UMIN || opcode == OP_UMAX || mode[UNSIGNED]));
    places = {W == 64 && mode[WIDE] && b[5], b[4:0]};
    filled = opcode == OP_ASHR ? {a[W-1], a} : {1'b0, unsigned_operand(a, mode[WIDE])};
    filled = $signed(filled) >>> places;
    case (opcode)
        OP_ADD, OP_SUB: logic_result = sum[W-1:0];
        OP_AND: logic_result = a & b;
        OP_OR: logic_result = a | b;
        OP_XOR: logic_result = a ^ b;
        OP_SHL: logic_result = a << places;
        OP_LSHR, OP_ASHR: logic_result = filled[W-1:0];
        OP_SMIN, OP_UMIN: logic_result = is_less ? a : b;
        OP_SMAX, OP_UMAX: logic_result = is_less ? b : a;
        OP_ABS: logic_result = a[W-1] ? sum[W-1:0] : a;
        OP_SELECT: logic_result = a[0] ? b : c;
        OP_ICMP: logic_result = {W{is_less ? mode[LESS] : a == b ? mode[EQUAL] : mode[GREATER]}};
        OP_INDEX: logic_result = first[W-1:0];
        OP_COMPARE: logic_result = {W{accepts(mode, first, second)}};
        OP_LAST: logic_result = {W{is_last}};
        default: logic_result = a;
    endcase
endfunction

// The products with the two halves of the second operand, which the next phase adds.
task automatic partial_products(inout [WORK-1:0] state);
    /*verilator no_inline_task*/
    reg [W-1:0] low;
    reg [W/2-1:0] high;
    low = state[W-1:0] * state[W+:W/2];
    high = state[W/2-1:0] * state[W+W/2+:W/2];
    state = {high, low};
endtask

task automatic whole_product(inout [WORK-1:0] state);
    /*verilator no_inline_task*/
    state = {state[W/2+:W/2] + state[W+:W/2], state[W/2-1:0]};
endtask

// A division is {negates, gives_remainder, divisor, remainder, quotient}. The dividend starts in the quotient's place.
task automatic division_start(inout [WORK-1:0] state);
    /*verilator no_inline_task*/
    reg [W-1:0] a, b, c;
    reg [5:0] opcode, mode;
    reg is_signed, gives_remainder;
    {mode, opcode, c, b, a} = state[WORK-2:0];
    is_signed = opcode == OP_SDIV || opcode == OP_SREM;
    gives_remainder = opcode == OP_SREM || opcode == OP_UREM;
    state = {
        is_signed && a[W-1] != (b[W-1] && !gives_remainder), gives_remainder,
        is_signed ? (b[W-1] ? -b : b) : unsigned_operand(b, mode[WIDE]), {W{1'b0}},
        is_signed ? (a[W-1] ? -a : a) : unsigned_operand(a, mode[WIDE])
    };
endtask

task automatic division_step(inout [WORK-1:0] state);
    /*verilator no_inline_task*/
    reg [W:0] less;
    less = state[W-1+:W+1] - {1'b0, state[2*W+:W]};
    state = {state[2*W+:W+2], less[W] ? state[W-1+:W] : less[W-1:0], state[W-2:0], !less[W]};
endtask

task automatic division_end(inout [WORK-1:0] state);
    /*verilator no_inline_task*/
    reg [W-1:0] size;
    size = state[3*W] ? state[W+:W] : state[W-1:0];
    size = state[3*W+1] ? -size : size;
    state = size;
endtask
