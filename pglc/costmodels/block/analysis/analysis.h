/* The analysis behind the bound model's input. features.py builds it, and defines the capitalised constants that
 * are missing here. It is C because it runs for every instruction of every block. */
#include <stdbool.h>
#include <stdint.h>

enum { REGISTERS = 258, MOST_EDGES = 64, MOST_ROUTES = 16, LONGEST_CYCLE_ITERATIONS = 4 };
enum operation { COPY, ADDRESS_OF, ADD, SUB, AND, OR, XOR, MULTIPLY, INCREMENT, DECREMENT, NEGATE, NOT, LEFT, RIGHT };

typedef struct {
    int16_t kind, size_bytes, reg; /* the kind is a letter, as in decoding.py, or 0 for no operand */
} operand;

/* As features.py packs it. `lists` has each input's register and kind of edge, and then the outputs. */
typedef struct {
    int64_t displacement, immediate, constant_word;
    double latencies[EDGE_KINDS];
    int32_t words[WORDS - 1], record_bytes;
    int16_t length_bytes, loads, stores, access_bytes, base, index, scale, stack_step_bytes;
    int16_t has_address, names_stack_pointer, operation, writes_first, inputs, outputs;
    operand first, left, last;
    int16_t lists[];
} instruction;

/* Addresses do not wrap around, since stored models were trained so. */
typedef __int128 address;

typedef struct {
    address at;
    uint64_t value;
    int position, iteration, size_bytes;
} store;

/* In the steady state. `source` is the latest store that a load overlaps, `distance` iterations before. */
typedef struct {
    address at, stride_bytes;
    const store *source;
    int distance;
} access;

typedef struct {
    int producer, kind, distance;
} edge;

/* The slowest path to an instruction from `source`, in an earlier iteration. Its last `step` is the consumer's
 * position * EDGE_KINDS + the edge's kind. */
typedef struct route {
    double cycles;
    const struct route *before;
    int source, iterations, step;
} route;

/* A dependence cycle that closes after `iterations`. */
typedef struct {
    double rough_cycles_per_iteration;
    int iterations, length, steps[LONGEST_CYCLE_ITERATIONS * MAX_INSTRUCTIONS];
} chain;

typedef struct {
    int count, chain_count;
    bool alias;
    const instruction *code[MAX_INSTRUCTIONS];
    access accesses[MAX_INSTRUCTIONS];
    store stores[3 * MAX_INSTRUCTIONS];
    int edge_counts[MAX_INSTRUCTIONS], route_counts[MAX_INSTRUCTIONS];
    edge edges[MAX_INSTRUCTIONS][MOST_EDGES];
    route routes[MAX_INSTRUCTIONS][MOST_ROUTES];
    chain chains[CHAINS], candidate; /* slowest first */
} block;

static inline const int16_t *outputs_of(const instruction *each) { return each->lists + 2 * each->inputs; }

int misalignment(address at, int size_bytes);
void trace_accesses(block *b);
void find_dependences(block *b);
void find_slowest_chains(block *b);
