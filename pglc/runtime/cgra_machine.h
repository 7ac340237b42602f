/* The simulated CGRA during one launch. Unlike the rest of the runtime it computes in floating point: the
 * program's own operations, on the program's behalf. */
#ifndef PGLC_CGRA_MACHINE_H
#define PGLC_CGRA_MACHINE_H

#include "cgra_config.h"

/* Four lanes. */
typedef uint32_t __attribute__((vector_size(16), may_alias)) cgra_quad;
typedef uint32_t __attribute__((may_alias)) cgra_word;

/* A box of iterations. */
typedef struct cgra_tile {
    int64_t start[CGRA_LEVELS], count[CGRA_LEVELS];
} cgra_tile;

/* The elements of a buffer that one half of its scratchpad space holds. */
typedef struct cgra_box {
    int64_t low[CGRA_DIMENSIONS], count[CGRA_DIMENSIONS];
} cgra_box;

typedef struct cgra_stream {
    const cgra_buffer *buffer;
    int64_t pitches[CGRA_DIMENSIONS], halves[2]; /* in bytes of the scratchpad */
    cgra_box boxes[2];
    int half;                      /* that the array is using */
    uintptr_t safe_begin, safe_end; /* host memory that is known to be readable */
} cgra_stream;

/* A register of the mesh, or else `fixed` lanes. */
typedef struct cgra_input {
    int64_t place;
    const cgra_quad *fixed, *state;
} cgra_input;

/* An instruction with its ports resolved. `forms` are an offset and slopes; the first is an access's address. */
typedef struct cgra_unit {
    cgra_instruction is;
    int32_t stage, arity, has_states;
    int64_t result, forms[2][1 + CGRA_LEVELS], lane_step, scale;
    cgra_input first[3], later[3];
    int8_t conflicts[2][4]; /* by whether all lanes are active, and by alignment; -1 until seen */
} cgra_unit;

typedef struct cgra_wire {
    int32_t from, to;
} cgra_wire;

/* An iteration in flight. The counters are zero from `first_from` inwards, and final from `last_from`. */
typedef struct cgra_iteration {
    int64_t counters[CGRA_LEVELS];
    int32_t first_from, last_from, active;
    bool starts_run, captures;
} cgra_iteration;

typedef struct cgra_machine {
    const cgra_config *config;
    const int64_t *parameters;
    pglc_cgra_session *session;
    int64_t trips[CGRA_LEVELS], steps[CGRA_LEVELS];
    int64_t quads, length, stage_mask, history_mask, registers;
    cgra_stream *streams;
    cgra_unit *units;
    cgra_wire *wires;
    int32_t *unit_starts, *wire_starts, *names;
    cgra_iteration *flight;
    cgra_quad *file; /* every register, for each of the next few cycles */
    cgra_quad *constants, *states, *next_states;
    uint8_t *scratchpad, *dirty;
    cgra_undo *undo; /* null unless undefined values are followed, and then each register has one more quad */
} cgra_machine;

static inline bool cgra_has_failed(const cgra_machine *m) { return m->undo && m->undo->has_failed; }
static inline bool cgra_may_write(cgra_machine *m, const void *place, int64_t bytes) { return !m->undo || pglc_cgra_keep(m->undo, place, bytes); }

static inline int cgra_lanes_accessed(const cgra_machine *m, const cgra_instruction *is, const cgra_iteration *it)
{
    if (is->gate && (is->gate == CGRA_AT_FIRST ? it->first_from : it->last_from) > is->depth)
        return 0;
    return is->depth > m->config->lane_level ? it->active : is->opcode == CGRA_STORE ? 1 : m->config->lanes;
}

/* The lanes in which an instruction's result is undefined. It gives the call up if the instruction uses one. */
PGLC_HIDDEN uint32_t pglc_cgra_undefined(const cgra_machine *machine, const cgra_unit *unit, const cgra_iteration *it, const cgra_quad *const in[3]);

/* Each returns the cycles that it took. */
PGLC_HIDDEN int64_t pglc_cgra_run(cgra_machine *machine, const cgra_tile *run);
PGLC_HIDDEN int64_t pglc_cgra_transfer(cgra_machine *machine, cgra_stream *stream, int half, bool is_write);

PGLC_HIDDEN cgra_box pglc_cgra_box(const cgra_machine *machine, const cgra_buffer *buffer, const cgra_tile *tile);

/* Lays the buffers out for tiles of this size, twice over, and returns the bytes that they take. */
PGLC_HIDDEN int64_t pglc_cgra_lay_out(cgra_machine *machine, const cgra_tile *tile);
PGLC_HIDDEN void pglc_cgra_find_safe_memory(cgra_machine *machine, const cgra_tile *whole);

#endif
