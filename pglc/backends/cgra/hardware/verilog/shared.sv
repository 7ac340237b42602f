// What every module knows. The layouts are those of runtime/cgra_device.h.
localparam W = BITS, WORD = BITS / 8, WORD_LOG = $clog2(BITS / 8);
localparam LEVELS = 6, STAGES = 64;
localparam ROUTE = 0, INSTRUCTION = 1, VALUE = 2;
localparam FORMS = 8, LANE_STEP = 6, FORM_START = 7, SCALE = 24, STATE = 25, FIRST_LANE_STATE = 26;
localparam LINKS = 5, ZERO = 128, ONES = 129, IMMEDIATE = 130;
localparam START = 0, TRANSFER = 1, SET = 2, RUN = 3, WAIT = 4, READ = 5;

// The bits of a mode.
localparam LESS = 0, EQUAL = 1, GREATER = 2, UNORDERED = 3, UNSIGNED = 4, WIDE = 5;

// An iteration in flight: {may_halt, captures, is_short, last_from[2:0], first_from[2:0], is_real}.
localparam FLIGHT = 10;

// What a unit is given: {gives_double, mode, opcode, c, b, a}.
localparam WORK = 3 * W + 13;

// A bank keeps a dirty bit with each byte.
localparam CELL = 9 * WORD;

// What a load-store tile asks of the external port: {value, index, wanted, scale, step, address, lanes, size,
// is_unsigned, is_single, is_store, is_active}.
localparam ERRAND = 2 * W + 3 * 64 + 13;

// Spreads the PHASES steps of a computation evenly over LATENCY stages. Each applies `phase` to `state`, and only
// when it holds work, so that synthesis can gate its clock. The phases are tasks that Verilator does not inline, so
// that it compiles each once, however many lanes there are.
`define CGRA_PIPELINE(WIDTH, PHASES, phase) \
    for (genvar s = 0; s < LATENCY; s = s + 1) begin : stage \
        wire [WIDTH-1:0] given; \
        reg [WIDTH-1:0] held; \
        if (s == 0) assign given = work; \
        else assign given = stage[s-1].held; \
        always @(posedge clk) if (enables[s]) begin : step \
            reg [WIDTH-1:0] state; \
            integer p; \
            state = given; \
            for (p = s * (PHASES) / LATENCY; p < (s + 1) * (PHASES) / LATENCY; p = p + 1) phase \
            held <= state; \
        end \
    end \
    assign result = stage[LATENCY-1].held[W-1:0];
