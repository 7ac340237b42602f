/* The simulated CGRA during one launch. Unlike the rest of the runtime it computes in floating point: the
 * program's own operations, on the program's behalf. */
#ifndef PGLC_CGRA_MACHINE_H
#define PGLC_CGRA_MACHINE_H

#include "cgra_config.h"

/* Four lanes. */
typedef uint32_t __attribute__((vector_size(16), may_alias)) cgra_quad;
typedef uint32_t __attribute__((may_alias)) cgra_word;

/* A register of the mesh, or else `fixed` lanes. */
typedef struct cgra_input {
    int64_t place;
    cgra_quad *fixed;
} cgra_input;

/* An affine function of the counters. `fields` are as in a cgra_value, and the last is its value now. */
typedef struct cgra_form {
    uint64_t fields[CGRA_FORM_FIELDS];
} cgra_form;

/* An instruction with its ports resolved. The first of its `forms` is an access's address. */
typedef struct cgra_unit {
    cgra_instruction is;
    int32_t latency, is_wide;
    int64_t result;
    uint64_t scale;
    cgra_form forms[2];
    cgra_input first[3], later[3];
    cgra_quad *state;
    int8_t conflicts[2][8]; /* by whether all lanes are active, and by alignment; -1 until seen */
} cgra_unit;

typedef struct cgra_wire {
    int32_t from, to;
} cgra_wire;

/* An iteration in flight, or else a bubble. The counters are zero from `first_from` inwards, and final from
 * `last_from`. `round` counts the times that the open level had ended before it. */
typedef struct cgra_iteration {
    int64_t round;
    int32_t first_from, last_from, active;
    bool is_real, captures;
} cgra_iteration;

/* A register is `quads` long. It has the low halves of its lanes, and from `high` on their high halves, unless
 * that is zero. Where there is an `undo`, its last quad has the lanes that are undefined. */
typedef struct cgra_machine {
    const cgra_config *config;
    cgra_port *port;
    cgra_start start;
    int64_t quads, high, stage_mask, history_mask, registers;
    cgra_unit *units;
    cgra_wire *wires;
    int32_t *unit_starts, *wire_starts, *names;
    cgra_iteration *flight;
    cgra_quad *file; /* every register, for each of the next few cycles */
    cgra_quad *values;
    uint8_t *scratchpad, *dirty;
    cgra_undo *undo;
    uint64_t counters[CGRA_LEVELS];
    int64_t cycle, newest, round, bubbles;
    bool is_halted;
    int64_t array_ends, dma_free, dma_ends; /* by the port's clock */
} cgra_machine;

static inline bool cgra_has_failed(const cgra_machine *m) { return m->undo && m->undo->has_failed; }
static inline bool cgra_may_write(cgra_machine *m, const void *place, int64_t bytes) { return !m->undo || pglc_cgra_keep(m->undo, place, bytes); }

static inline uint64_t cgra_lane(const cgra_machine *m, const cgra_quad *value, int lane)
{
    const uint32_t low = ((const cgra_word *)value)[lane];
    return m->high ? (uint64_t)((const cgra_word *)(value + m->high))[lane] << 32 | low : (uint64_t)(int32_t)low;
}

static inline void cgra_set_lane(const cgra_machine *m, cgra_quad *value, int lane, uint64_t word)
{
    ((cgra_word *)value)[lane] = (uint32_t)word;
    if (m->high)
        ((cgra_word *)(value + m->high))[lane] = (uint32_t)(word >> 32);
}

static inline int cgra_lanes_accessed(const cgra_machine *m, const cgra_instruction *is, const cgra_iteration *it)
{
    if (is->flags & (CGRA_AT_FIRST | CGRA_AT_LAST) && (is->flags & CGRA_AT_FIRST ? it->first_from : it->last_from) > is->levels >> 12)
        return 0;
    return is->flags & CGRA_IN_LANES ? it->active : is->opcode == CGRA_STORE || is->flags & CGRA_EXTERNAL ? 1 : m->config->lanes;
}

/* The cycles for which external memory is busy with so many bytes of a burst. */
static inline int64_t cgra_beat_cycles(const cgra_config *config, int64_t bytes) { return pglc_max(1, pglc_ceil_div(bytes, config->dma_bytes_per_cycle)); }
static inline int64_t cgra_whole_bursts(const cgra_config *config, int64_t bytes) { return pglc_ceil_div(bytes, config->burst_bytes) * config->burst_bytes; }

static inline float cgra_float(uint64_t word) { return (union { uint32_t word; float value; }){ (uint32_t)word }.value; }
static inline double cgra_double(uint64_t word) { return (union { uint64_t word; double value; }){ word }.value; }

/* Places a machine's parts from `next` on, and returns where they end. `undo` is null unless values are followed. */
PGLC_HIDDEN uintptr_t pglc_cgra_build(cgra_machine *machine, const cgra_config *config, cgra_undo *undo, uintptr_t next);
PGLC_HIDDEN uint64_t pglc_cgra_simulate(cgra_machine *machine, const cgra_command *command);

/* Returns the cycles that it took. */
PGLC_HIDDEN int64_t pglc_cgra_iterate(cgra_machine *machine, cgra_run run);

/* One lane of an operation that needs only its operands. Nothing traps, since a predicate may have switched it off. */
PGLC_HIDDEN uint64_t pglc_cgra_operate(const cgra_instruction *is, uint64_t a, uint64_t b, uint64_t c);

/* The lanes in which an instruction's result is undefined. It gives the call up if the instruction uses one. */
PGLC_HIDDEN uint32_t pglc_cgra_undefined(const cgra_machine *machine, const cgra_unit *unit, const cgra_iteration *it, const cgra_quad *const in[3]);

#endif
