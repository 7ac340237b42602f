/* A CGRA configuration, as pglc/backends/cgra/configuration.py writes it: 32-bit words throughout.
 * It names tiles, ports and cycles, and nothing of the loop that it came from. */
#ifndef PGLC_CGRA_CONFIG_H
#define PGLC_CGRA_CONFIG_H

#include "cgra_undo.h"

#include "cgra_device.h"

enum { CGRA_VERSION = 2, CGRA_LANES = 32 };

enum cgra_opcode {
    CGRA_MOVE, CGRA_ADD, CGRA_SUB, CGRA_AND, CGRA_OR, CGRA_XOR, CGRA_SHL, CGRA_LSHR, CGRA_ASHR, CGRA_SMIN,
    CGRA_SMAX, CGRA_UMIN, CGRA_UMAX, CGRA_ABS, CGRA_SELECT, CGRA_ICMP, CGRA_INDEX, CGRA_COMPARE, CGRA_LAST, CGRA_HALT,
    CGRA_MUL, CGRA_SDIV, CGRA_SREM, CGRA_UDIV, CGRA_UREM,
    CGRA_FADD, CGRA_FSUB, CGRA_FMUL, CGRA_FMA, CGRA_FDIV, CGRA_SQRT, CGRA_MINNUM, CGRA_MAXNUM, CGRA_FCMP,
    CGRA_SITOFP, CGRA_UITOFP, CGRA_FPTOSI, CGRA_FPTOUI, CGRA_FPEXT, CGRA_FPTRUNC,
    CGRA_LOAD, CGRA_STORE,
};
enum { CGRA_LESS = 1, CGRA_EQUAL = 2, CGRA_GREATER = 4, CGRA_UNORDERED = 8, CGRA_UNSIGNED = 16, CGRA_WIDE = 32 };

/* The values that the driver gives an instruction in each launch, as numbers of parameters. -1 is none. */
typedef struct cgra_binding {
    int32_t immediates[6], affines[2][1 + CGRA_LEVELS], scale;
    int32_t buffer, sure, offsets[CGRA_DIMENSIONS];
} cgra_binding;

typedef struct cgra_buffer {
    int32_t base, element_bytes, read, written, ordered, rank;
    struct cgra_dimension {
        int32_t stride, halo, slopes[CGRA_LEVELS];
    } dimensions[CGRA_DIMENSIONS];
} cgra_buffer;

typedef struct cgra_state {
    int32_t instruction, initial, neutral;
} cgra_state;

/* Buffers, states and bindings follow, which are the driver's. Then come the instructions and routes, which the
 * array loads as they are. Both are sorted by their cycle of the II. */
typedef struct cgra_config {
    int32_t version, rows, columns, tracks, lanes, banks, scratchpad_bytes, dma_bytes_per_cycle, burst_bytes;
    int32_t external_latency, ii, levels, lane_level, drained_levels;
    int32_t parameters, buffers, states, instructions, routes, trips[CGRA_LEVELS];
    int32_t stages, is_open, word_bytes, beat_bytes, design;
    int32_t alu_latency, mul_latency, mul_long_latency, fpu_latency, fpu_long_latency, lsu_latency;
} cgra_config;

static inline const cgra_buffer *cgra_buffers(const cgra_config *config) { return (const void *)(config + 1); }
static inline const cgra_state *cgra_states(const cgra_config *c) { return (const void *)(cgra_buffers(c) + c->buffers); }
static inline const cgra_binding *cgra_bindings(const cgra_config *c) { return (const void *)(cgra_states(c) + c->states); }
static inline const cgra_instruction *cgra_instructions(const cgra_config *c) { return (const void *)(cgra_bindings(c) + c->instructions); }

static inline int64_t cgra_magnitude(int64_t value) { return value < 0 ? -value : value; }

/* Gives out memory from `next` on, aligned to 64. */
static inline void *cgra_take(uintptr_t *next, int64_t count, size_t size)
{
    uintptr_t start = *next;
    *next += ((uintptr_t)count * size + 63) & ~(uintptr_t)63;
    return (void *)start;
}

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

/* Runs one kernel, all of whose trip counts are positive. `states` gets CGRA_LANES values for each state.
 * Like the two above, it returns whether the call has been given up. */
PGLC_HIDDEN int32_t pglc_cgra_launch(pglc_cgra_session *session, int64_t kernel, const int64_t *parameters, int64_t *states);

#endif
