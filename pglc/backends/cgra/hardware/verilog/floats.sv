// IEEE 754 arithmetic, rounded to nearest with ties to even, with subnormal numbers. A 64-bit unit also works on
// floats, whose significands it aligns at the top. A NaN keeps its sign, and one that is made is negative, as on x86.
localparam P = W == 64 ? 53 : 24;  // bits of a significand
localparam E = W == 64 ? 14 : 11;  // of an exponent, which has no bias

function automatic sign_of(input [63:0] x, input is_double);
    sign_of = is_double ? x[63] : x[31];
endfunction

function automatic is_special(input [63:0] x, input is_double);
    is_special = is_double ? &x[62:52] : &x[30:23];
endfunction

function automatic is_nan(input [63:0] x, input is_double);
    is_nan = is_special(x, is_double) && (is_double ? |x[51:0] : |x[22:0]);
endfunction

function automatic [P-1:0] significand_of(input [63:0] x, input is_double);
    significand_of = (is_double ? {|x[62:52], x[51:0]} : {|x[30:23], x[22:0], 29'b0}) >> (53 - P);
endfunction

function automatic [E-1:0] exponent_of(input [63:0] x, input is_double);
    exponent_of = is_double ? E'({x[62:53], x[52] || x[62:53] == 0}) - E'(1023) : E'({x[30:24], x[23] || x[30:24] == 0}) - E'(127);
endfunction

function automatic [W-1:0] special(input sign, input nan, input is_double);
    special = is_double ? {sign, 11'h7ff, nan, 51'b0} : {32'b0, sign, 8'hff, nan, 22'b0};
endfunction

// How far an exponent is above the least.
function automatic [E-1:0] room_of(input [E-1:0] exponent, input is_double);
    room_of = exponent + (is_double ? E'(1022) : E'(126));
endfunction

// `digits` are a significand, a guard bit and a sticky bit. Their top bit is set unless there is no room.
function automatic [W-1:0] rounded(input sign, input [E-1:0] room, input [P+1:0] digits, input is_double);
    reg [54:0] d;
    reg [E-1:0] biased;
    reg [62:0] as_double;
    reg [30:0] as_float;
    d = 55'(digits) << (53 - P);
    biased = d[54] ? room + 1'b1 : {E{1'b0}};
    as_double = {biased[10:0], d[53:2]} + (d[1] && (d[2] || d[0]));
    as_float = {biased[7:0], d[53:31]} + (d[30] && (d[31] || d[29:0] != 0));
    if (biased >= (is_double ? 2047 : 255)) rounded = special(sign, 1'b0, is_double);
    else rounded = is_double ? {sign, as_double} : {32'b0, sign, as_float};
endfunction

// All short operations go through one fused multiply-add. Its window has three bits below the product, and room
// above it for an addend that makes the product no more than a sticky bit.
// Its state is {is_raw, gives_double, sign, subtracts, room, y, x}. A raw result is x - y or x + y as it is.
localparam M = 3 * P + 6, FUSED = 2 * M + E + 4 > WORK ? 2 * M + E + 4 : WORK;

function automatic [W-1:0] compared(input [5:0] opcode, input [5:0] mode, input [63:0] a, input [63:0] b, input is_double);
    reg [62:0] x, y;
    reg is_unordered, is_equal, is_less, is_greater;
    x = is_double ? a[62:0] : 63'(a[30:0]);
    y = is_double ? b[62:0] : 63'(b[30:0]);
    is_unordered = is_nan(a, is_double) || is_nan(b, is_double);
    is_equal = x == y && (x == 0 || sign_of(a, is_double) == sign_of(b, is_double));
    is_less = !is_equal && (sign_of(a, is_double) != sign_of(b, is_double) ? sign_of(a, is_double) : (x < y) != sign_of(a, is_double));
    is_greater = !is_equal && !is_less;
    if (opcode == OP_FCMP) compared = {W{is_unordered ? mode[UNORDERED] : is_equal ? mode[EQUAL] : is_less ? mode[LESS] : mode[GREATER]}};
    else compared = is_nan(a, is_double) || (!is_unordered && (opcode == OP_MINNUM ? is_greater : is_less)) ? b : a;
endfunction

task automatic fused_align(inout [FUSED-1:0] state);
    /*verilator no_inline_task*/
    reg [W-1:0] a, b, c, whole;
    reg [5:0] opcode, mode;
    reg gives_double, is_double, adds, to_integer, from_integer, compares, sign, addend_sign, is_raw, subtracts;
    reg is_empty, is_infinite, has_nan, is_invalid;
    reg [2*P-1:0] product;
    reg [E-1:0] exponent, shift;
    reg [M-1:0] x, y;
    reg [7:0] places;
    {gives_double, mode, opcode, c, b, a} = state[WORK-1:0];
    is_double = W == 64 && mode[WIDE];
    gives_double = W == 64 && gives_double;
    adds = opcode == OP_FADD || opcode == OP_FSUB;
    to_integer = opcode == OP_FPTOSI || opcode == OP_FPTOUI;
    from_integer = opcode == OP_SITOFP || opcode == OP_UITOFP;
    compares = opcode == OP_FCMP || opcode == OP_MINNUM || opcode == OP_MAXNUM;
    whole = compared(opcode, mode, a, b, is_double);
    c = adds ? b : to_integer ? a : opcode == OP_FMA ? c : {W{1'b0}};
    if (opcode != OP_FMUL && opcode != OP_FMA) b = is_double ? 64'h3ff0000000000000 : 64'h3f800000;
    sign = sign_of(a, is_double) ^ sign_of(b, is_double);
    addend_sign = adds || opcode == OP_FMA ? sign_of(c, is_double) ^ (opcode == OP_FSUB) : sign;
    subtracts = to_integer ? sign : sign != addend_sign;
    product = significand_of(a, is_double) * significand_of(b, is_double);
    is_empty = significand_of(a, is_double) == 0 || significand_of(b, is_double) == 0;
    exponent = exponent_of(a, is_double) + exponent_of(b, is_double) + E'(P + 4);
    shift = (to_integer ? E'(3 * P + 5) : exponent) - exponent_of(c, is_double) - 1'b1;
    if (!to_integer && (is_empty || (shift[E-1] && significand_of(c, is_double) != 0))) begin
        shift = 0;
        exponent = exponent_of(c, is_double) + 1'b1;
    end
    places = shift > M ? M : shift[7:0];
    y = {1'b0, significand_of(c, is_double), {(2 * P + 5){1'b0}}};
    y = y >> places | (!to_integer && (y & ~({M{1'b1}} << places)) != 0);
    x = to_integer ? 0 : {product, 3'b0};
    is_infinite = is_special(a, is_double) || is_special(b, is_double);
    has_nan = is_nan(a, is_double) || is_nan(b, is_double) || is_nan(c, is_double);
    is_invalid = is_infinite && (is_empty || (is_special(c, is_double) && subtracts));
    is_raw = to_integer;
    if (from_integer) begin
        sign = opcode == OP_SITOFP && a[W-1];
        whole = sign ? -a : opcode == OP_SITOFP ? a : unsigned_operand(a, mode[WIDE]);
        exponent = M - 1;
    end else if (!compares && has_nan)
        whole = special(sign_of(is_nan(a, is_double) ? a : is_nan(b, is_double) ? b : c, is_double), 1'b1, gives_double);
    else if (!compares) whole = special(is_invalid || (is_infinite ? sign : addend_sign), is_invalid, gives_double);
    if (from_integer || compares || is_infinite || is_special(c, is_double)) begin
        x = whole;
        y = 0;
        subtracts = 0;
        is_raw = !from_integer;
    end
    state = {is_raw, gives_double, sign, subtracts, room_of(exponent, gives_double), y, x};
endtask

task automatic fused_add(inout [FUSED-1:0] state);
    /*verilator no_inline_task*/
    reg is_raw, gives_double, sign, subtracts;
    reg [E-1:0] room;
    reg [M-1:0] x, y, sum;
    {is_raw, gives_double, sign, subtracts, room, y, x} = state[2*M+E+3:0];
    sum = x + (y ^ {M{subtracts}}) + subtracts;
    if (subtracts && sum[M-1] && !is_raw) begin
        sum = y - x;
        sign = !sign;
    end
    if (subtracts && x == y) sign = 0;
    state = {is_raw, gives_double, sign, 1'b0, room, {M{1'b0}}, sum};
endtask

// A marker stops the shift at the least exponent. With no room at all, even the window's top rounds to zero.
task automatic fused_normalise(inout [FUSED-1:0] state);
    /*verilator no_inline_task*/
    reg is_raw, gives_double, sign, subtracts;
    reg [E-1:0] room;
    reg [M-1:0] x, y, marked;
    reg [7:0] places;
    integer k;
    {is_raw, gives_double, sign, subtracts, room, y, x} = state[2*M+E+3:0];
    marked = x | {1'b1, {(M - 1){1'b0}}} >> room;
    y = room[E-1] ? 0 : x;
    places = 0;
    for (k = $clog2(M) - 1; k >= 0; k = k - 1)
        if (marked >> (M - (1 << k)) == 0) begin
            marked = marked << (1 << k);
            y = y << (1 << k);
            places = places | 1 << k;
        end
    room = room - places;
    if (!is_raw) x[W-1:0] = {y[M-1-:P+1], y[M-P-2:0] != 0};
    state = {is_raw, gives_double, sign, 1'b0, room, {(2 * M - W){1'b0}}, x[W-1:0]};
endtask

task automatic fused_round(inout [FUSED-1:0] state);
    /*verilator no_inline_task*/
    state = state[2*M+E+3] ? state[W-1:0] : rounded(state[2*M+E+1], state[2*M+:E], state[P+1:0], state[2*M+E+2]);
endtask

// Division and square root share one restoring recurrence, on numbers with P bits after the point.
// Its state is {is_nan, is_infinite, is_zero, is_root, is_double, sign, room, divisor, remainder, digits}.
localparam R = P + 4, RECURRENCE = 3 * R + E + 6 > WORK ? 3 * R + E + 6 : WORK;

// {exponent, significand}, with the top bit set.
function automatic [E+P-1:0] normal(input [63:0] x, input is_double);
    reg [P-1:0] significand;
    reg [E-1:0] places;
    integer k;
    significand = significand_of(x, is_double);
    places = 0;
    for (k = $clog2(P) - 1; k >= 0; k = k - 1)
        if (significand >> (P - (1 << k)) == 0) begin
            significand = significand << (1 << k);
            places = places | 1 << k;
        end
    normal = {exponent_of(x, is_double) - places, significand};
endfunction

task automatic recurrence_start(inout [RECURRENCE-1:0] state);
    /*verilator no_inline_task*/
    reg [W-1:0] a, b, c;
    reg [5:0] opcode, mode;
    reg is_root, is_double, is_doubled, sign, nan, a_is_zero, b_is_zero, a_is_special, b_is_special;
    reg [P-1:0] x, y;
    reg [E-1:0] exponent, other;
    {mode, opcode, c, b, a} = state[WORK-2:0];
    is_root = opcode == OP_SQRT;
    is_double = W == 64 && mode[WIDE];
    {exponent, x} = normal(a, is_double);
    {other, y} = normal(b, is_double);
    {a_is_zero, a_is_special} = {!x[P-1], is_special(a, is_double)};
    {b_is_zero, b_is_special} = is_root ? 2'b0 : {!y[P-1], is_special(b, is_double)};
    is_doubled = is_root ? exponent[0] : x < y;
    exponent = is_root ? {exponent[E-1], exponent[E-1:1]} : exponent - other - is_doubled;
    sign = sign_of(a, is_double) ^ (!is_root && sign_of(b, is_double));
    nan = is_root ? sign && !a_is_zero : (a_is_zero && b_is_zero) || (a_is_special && b_is_special);
    sign = sign || nan;
    if (!is_root && is_nan(b, is_double)) {nan, sign} = {1'b1, sign_of(b, is_double)};
    if (is_nan(a, is_double)) {nan, sign} = {1'b1, sign_of(a, is_double)};
    state = {
        nan, a_is_special || b_is_zero, a_is_zero || b_is_special, is_root, is_double, sign, room_of(exponent, is_double),
        R'({y, 1'b0}), R'({x, 1'b0}) << is_doubled, {R{1'b0}}
    };
endtask

task automatic recurrence_step(inout [RECURRENCE-1:0] state, input [R-1:0] digit);
    /*verilator no_inline_task*/
    reg [R-1:0] divisor, remainder, digits, less;
    {divisor, remainder, digits} = state[3*R-1:0];
    less = remainder - (state[3*R+E+2] ? digits << 1 | digit : divisor);
    remainder = less[R-1] ? remainder : less;
    digits = less[R-1] ? digits : digits | digit;
    state = {state[3*R+:E+6], divisor, remainder << 1, digits};
endtask

task automatic recurrence_end(inout [RECURRENCE-1:0] state);
    /*verilator no_inline_task*/
    reg nan, is_infinite, is_zero, is_root, is_double, sign;
    reg [E-1:0] room, places;
    reg [P+1:0] digits;
    {nan, is_infinite, is_zero, is_root, is_double, sign, room} = state[3*R+:E+6];
    digits = is_zero ? 0 : {state[P:0], state[R+:R] != 0};
    places = room[E-1] ? -room : {E{1'b0}};
    digits = digits >> places | ((digits & ~({(P + 2){1'b1}} << places)) != 0);
    state = nan || is_infinite ? special(sign, nan, is_double) : rounded(sign, room, digits, is_double);
endtask
