/* One round of a coarse loop. Whatever happens in it, the program is left after a whole number of iterations. */
#ifndef PGLC_COARSE_ROUND_H
#define PGLC_COARSE_ROUND_H

#include "coarse_footprint.h"

enum { PGLC_FINEST_INSPECTION = 2 };

/* One thread at a time has it. Its buffers last from one loop to the next. */
typedef struct pglc_round {
    pglc_loop *loop;
    pglc_loop_frame *frame;
    pglc_call *call;
    int64_t values[PGLC_MOST_VALUES];
    pglc_footprint footprint;
    int64_t error; /* errno, as the committed iterations leave it */
    pglc_chunk *chunks;
    int64_t chunk_count, committed;
    int64_t own_bytes, private_starts[PGLC_MOST_PRIVATES]; /* the layout of a chunk's own memory */
    bool is_in_order, is_trusted;
    _Alignas(128) _Atomic int64_t claimed;
    _Atomic bool has_met_write;
} pglc_round;

typedef struct pglc_result {
    int64_t committed; /* iterations */
    int64_t stopping;  /* how many more reach to the end of the one that stopped, or 0 if none did */
    int64_t log_bytes; /* of all chunks */
    int64_t own_bytes; /* that each chunk keeps until it is committed */
    bool has_conflict, has_ended;
} pglc_result;

#pragma GCC visibility push(hidden)

/* `detail` is how finely to inspect, from 0 to PGLC_FINEST_INSPECTION. */
pglc_result pglc_run_round(pglc_round *round, int64_t iterations, int64_t chunks, int64_t cycles, int64_t detail);

/* The bytes that the next iteration touches, as a measure of its size. */
int64_t pglc_measure_iteration(pglc_round *round);

void pglc_free_round(pglc_round *round);

#pragma GCC visibility pop

#endif
