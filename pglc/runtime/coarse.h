/* Coarse loops. The host offers the rest of its loop from time to time, and the runtime runs some of those
 * iterations in rounds. A round is cut into chunks, which are inspected in order, run on any threads, and
 * committed in order. The compiler lays out the public parts itself (pglc/backends/cpu/coarse/abi.py). */
#ifndef PGLC_COARSE_H
#define PGLC_COARSE_H

#include "call.h"
#include "faults.h"

#define PGLC_NEVER INT64_MAX

enum {
    PGLC_MOST_STATE = 96,    /* values that an iteration passes to the next */
    PGLC_MOST_VALUES = 512,  /* those, and then the ones that stay fixed */
    PGLC_MOST_PRIVATES = 16, /* scratch arrays */
    PGLC_MOST_CHUNKS = 256,
};

enum pglc_loop_flags {
    /* An iteration may leave the loop, or reach what only the host can do. Those after it then run on data that
     * was never meant for them, so their faults are caught. */
    PGLC_LOOP_MAY_STOP = 1,
    PGLC_LOOP_SETS_ERRNO = 2,
    PGLC_LOOP_LOGS_EVENTS = 4,
    PGLC_LOOP_DRAWS = 8, /* see coarse_draws.h */
    /* Every iteration reads and writes the same bytes of its scratch arrays, in the same order. Once one has passed
     * its checks, the others are trusted, and only the last one's scratch need be kept. */
    PGLC_LOOP_STEADY_SCRATCH = 16,
    PGLC_LOOP_READS_INPUT = 32, /* see coarse_input.h */
    PGLC_LOOP_USES_TABLES = PGLC_LOOP_DRAWS | PGLC_LOOP_READS_INPUT,
};

enum pglc_role {
    PGLC_INSPECTED = 1,     /* the inspector uses it */
    PGLC_STEERS_SCRATCH = 2 /* a steady use of scratch depends on it */
};

/* What a loop does with some bytes. Kinds from PGLC_PRIVATE on are the writes to each scratch array. */
enum pglc_touch {
    PGLC_READ,
    PGLC_WATCHED, /* read by the inspector, and sure not to be written */
    PGLC_FIXED,  /* read ahead of the round, so no iteration may write them */
    PGLC_WRITE,
    PGLC_UPDATE, /* read only to be written again, which the commit can do instead */
    PGLC_OWNED,  /* kept elsewhere during the round, so nothing else may touch them */
    PGLC_PRIVATE,
};

/* On the host's stack, for one run of its loop. */
typedef struct pglc_loop_frame {
    int64_t offers; /* so far; the host clears it */
    int64_t sampled_iterations, sampled_from_ns, sampled_from_team_ns;
    struct pglc_pace *pace;
    int64_t failures, was_counted;
    int64_t given[]; /* the values of its phis, which the runtime moves on, and then those from outside it */
} pglc_loop_frame;

typedef struct pglc_log {
    char *next, *limit, *start;
} pglc_log;

/* A chunk's copy of a scratch array. It is followed by as many bytes again, set where it has been written. */
typedef struct pglc_private {
    uintptr_t first;
    int64_t bytes;
    char *copy;
} pglc_private;

typedef struct pglc_chunk {
    _Alignas(128) int64_t iterations;
    int64_t finished; /* of those, if it may stop */
    _Atomic int64_t is_cancelled;
    pglc_log undo;   /* old bytes, padded to words, then a count of them if it is over 8, then a tagged address */
    pglc_log events; /* what must happen in order, for `commit` */
    char *locals;    /* the iteration's large variables */
    int64_t is_trusted;
    int64_t state[PGLC_MOST_STATE];
    pglc_private privates[PGLC_MOST_PRIVATES];

    pglc_log copies;
    struct pglc_round *round;
    int64_t number, error;
    _Atomic bool has_succeeded;
    pglc_attempt attempt;
} pglc_chunk;

_Static_assert(offsetof(pglc_chunk, state) == 88, "the compiler lays a chunk out so");

typedef struct pglc_span {
    uintptr_t first, end;
} pglc_span;

typedef struct pglc_range {
    uintptr_t first, end;
    int32_t owner, kinds; /* a chunk's number, or less than 0; and a bit for each pglc_touch */
} pglc_range;

/* A read of `bytes` bytes at array + index * stride. */
typedef struct pglc_gather {
    int64_t index_bytes, is_unsigned, stride, bytes;
} pglc_gather;

typedef struct pglc_footprint pglc_footprint;

typedef struct pglc_loop {
    /* The runtime's. The host skips this many runs of its loop, unless one gets past `patience` iterations. */
    int64_t skips, patience;
    int64_t flags, phi_slots, state_slots, value_slots, local_bytes;
    const uint8_t *roles; /* of each value */
    /* Sets the `values`, some of which it loads from memory. Returns the iterations left, if it can tell,
     * or 0 if they are all for the host. */
    int64_t (*prepare)(const int64_t *given, int64_t *values, pglc_footprint *footprint);
    /* Notes what some iterations will touch, and moves the part of `state` that steers them past those. Returns
     * fewer if the loop ends first, or -1 if it cannot tell. Ranges with gaps of up to `slack` bytes are merged.
     * Unless it is `thorough`, it visits only the corners of a nest with affine addresses. */
    int64_t (*inspect)(const int64_t *values, pglc_footprint *footprint, int64_t *state, int64_t iterations,
                       int64_t slack, int64_t thorough);
    /* Each returns 0 if the chunk stopped. The second, if there is one, logs updates in place of making them. */
    int32_t (*execute[2])(const int64_t *values, pglc_chunk *chunk);
    /* Replays a chunk's events, and merges its state into the `values`. */
    void (*commit)(int64_t *values, pglc_chunk *chunk);
    struct pglc_pacer *pacer; /* the runtime's; starts null */
    pglc_region region;       /* its name and line, and whether it computes in floating point */
} pglc_loop;

#pragma GCC visibility push(hidden)

/* Moves the frame's phis past any number of iterations. Returns how many the host is to run before it asks again. */
int64_t pglc_advance(pglc_loop *loop, pglc_loop_frame *frame);

/* For `prepare`. Memory that cannot be read gives 0, since the loop itself will not get as far as reading it. */
void pglc_fetch(pglc_footprint *footprint, void *address, int64_t bytes, int64_t *slot, int32_t kind, int32_t exists);

/* For `inspect`. Each place in it has a range, which starts as zeros and grows while notes come within `slack`. */
void pglc_note(pglc_footprint *footprint, pglc_range *growing, uintptr_t first, int64_t bytes, int64_t slack, int32_t kind);
void pglc_end_notes(pglc_footprint *footprint, const pglc_range *ranges, int64_t count);
int32_t pglc_may_load(pglc_footprint *footprint, uintptr_t address, int64_t bytes);
uint64_t pglc_leap(uint64_t state, uint64_t factor, uint64_t addend, uint64_t steps); /* of a linear generator */

/* For the stand-ins in pglc/ir/llvm/stand_ins.py. */
extern int32_t pglc_has_plain_heap;
extern void *pglc_generator48;
void *pglc_new(size_t bytes);
void pglc_delete(void *memory);

/* For `execute`. Each gives 0, or an empty span, if the chunk must stop. */
pglc_span pglc_find_window(pglc_chunk *chunk, uintptr_t address, int64_t bytes); /* around them, that it may read */
/* From `first` on, indices that no chunk writes and that the chunk may use. The last answer ended at `checked_end`. */
pglc_span pglc_find_indices(pglc_chunk *chunk, const pglc_gather *gather, uintptr_t array, uintptr_t first, int64_t bytes,
                            uintptr_t checked_end);
int32_t pglc_grow(pglc_log *log, int64_t bytes);
int32_t pglc_save(pglc_chunk *chunk, const void *address, int64_t bytes);
void *pglc_in_private(pglc_private *array, uintptr_t address, int64_t bytes, int32_t writes);

/* For the recursive functions that it calls, whose windows are the first of the chunk's `locals`. */
void pglc_close_windows(pglc_chunk *chunk, int64_t bytes);
_Noreturn void pglc_abandon(pglc_chunk *chunk);

/* For `commit`. */
void pglc_write_word(uint64_t word, size_t size, size_t count, void *stream);

#pragma GCC visibility pop

#endif
