/* A CGRA configuration, as pglc/backends/cgra/configuration.py writes it: 32-bit words throughout.
 * It names tiles, ports and cycles, and nothing of the loop that it came from. */
#ifndef PGLC_CGRA_CONFIG_H
#define PGLC_CGRA_CONFIG_H

#include "cgra_undo.h"

enum { CGRA_VERSION = 1, CGRA_LEVELS = 6, CGRA_DIMENSIONS = 6, CGRA_LANES = 32 };

enum cgra_opcode {
    CGRA_MOVE, CGRA_ADD, CGRA_SUB, CGRA_AND, CGRA_OR, CGRA_XOR, CGRA_SHL, CGRA_LSHR, CGRA_ASHR, CGRA_SMIN,
    CGRA_SMAX, CGRA_UMIN, CGRA_UMAX, CGRA_ABS, CGRA_SELECT, CGRA_ICMP, CGRA_INDEX, CGRA_COMPARE, CGRA_LAST,
    CGRA_MUL, CGRA_SDIV, CGRA_SREM, CGRA_UDIV, CGRA_UREM,
    CGRA_FADD, CGRA_FSUB, CGRA_FMUL, CGRA_FMA, CGRA_FDIV, CGRA_SQRT, CGRA_MINNUM, CGRA_MAXNUM, CGRA_FCMP,
    CGRA_SITOFP, CGRA_UITOFP, CGRA_FPTOSI, CGRA_FPTOUI,
    CGRA_LOAD, CGRA_STORE,
};
enum { CGRA_LESS = 1, CGRA_EQUAL = 2, CGRA_GREATER = 4, CGRA_UNORDERED = 8, CGRA_UNSIGNED = 16 };
enum { CGRA_ALWAYS, CGRA_AT_FIRST, CGRA_AT_LAST };

/* A tile's ports are its own result, its four neighbours' results, `tracks` links for each direction, and
 * its registers. A link port is the incoming link when read, and the outgoing one when written. */
enum { CGRA_OWN_RESULT, CGRA_NEIGHBOUR_RESULTS, CGRA_LINKS = 5 };

/* A port, or else a parameter of the launch. In a run's first iteration, `state` takes its place. -1 is none. */
typedef struct cgra_source {
    int32_t port, parameter, state;
} cgra_source;

/* `first` is read while the counters from `level` inwards are zero. */
typedef struct cgra_operand {
    int32_t level;
    cgra_source first, later;
} cgra_operand;

/* `affines` and `scale` are numbers of parameters. */
typedef struct cgra_instruction {
    int32_t tile, cycle, opcode, latency, bits, mode;
    cgra_operand operands[3];
    int32_t affines[2][1 + CGRA_LEVELS];
    int32_t bytes, depth, gate, sure, buffer, scale, offsets[CGRA_DIMENSIONS];
} cgra_instruction;

/* What a switch box does in one cycle of the II. */
typedef struct cgra_move {
    int32_t tile, slot, from, to;
} cgra_move;

typedef struct cgra_buffer {
    int32_t base, element_bytes, read, written, ordered, rank;
    struct cgra_dimension {
        int32_t stride, halo, slopes[CGRA_LEVELS];
    } dimensions[CGRA_DIMENSIONS];
} cgra_buffer;

typedef struct cgra_state {
    int32_t instruction, initial, neutral;
} cgra_state;

/* Buffers, states, instructions and moves follow. The last two are sorted by their cycle of the II. */
typedef struct cgra_config {
    int32_t version, rows, columns, tracks, lanes, banks, scratchpad_bytes, dma_bytes_per_cycle, burst_bytes;
    int32_t external_latency, ii, levels, lane_level, drained_levels;
    int32_t parameters, buffers, states, instructions, moves, trips[CGRA_LEVELS];
} cgra_config;

static inline const cgra_buffer *cgra_buffers(const cgra_config *config) { return (const void *)(config + 1); }
static inline const cgra_state *cgra_states(const cgra_config *c) { return (const void *)(cgra_buffers(c) + c->buffers); }
static inline const cgra_instruction *cgra_instructions(const cgra_config *c) { return (const void *)(cgra_states(c) + c->states); }
static inline const cgra_move *cgra_moves(const cgra_config *c) { return (const void *)(cgra_instructions(c) + c->instructions); }

/* The launches of one region call. `memory` has pglc_cgra_bytes() for each configuration, aligned to 64. */
typedef struct pglc_cgra_session {
    const cgra_config *const *configs;
    void *memory;
    int64_t setup_cycles, steady_cycles, drain_cycles, transfer_cycles, stall_cycles;
    cgra_undo *undo; /* null where only the cycles are wanted */
} pglc_cgra_session;

PGLC_HIDDEN int64_t pglc_cgra_bytes(const cgra_config *config);

/* The host's code calls this first if a kernel may make an undefined value, and the next before each store. */
PGLC_HIDDEN int32_t pglc_cgra_watch(pglc_cgra_session *session);
PGLC_HIDDEN int32_t pglc_cgra_will_store(pglc_cgra_session *session, const void *address, int64_t bytes);

/* Runs one kernel, all of whose trip counts are positive. `states` gets CGRA_LANES words for each state.
 * Like the two above, it returns whether the call has been given up. */
PGLC_HIDDEN int32_t pglc_cgra_launch(pglc_cgra_session *session, int64_t kernel, const int64_t *parameters, int32_t *states);

#endif
