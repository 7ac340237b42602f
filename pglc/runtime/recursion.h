/* Recursive functions as tasks. To the rest of the runtime each is a region, whose version calls one of the
 * drivers here. A *record* is the arguments of one call, a word each, then its result, and then any tallies.
 * The compiler lays out the public parts itself (pglc/backends/cpu/recursion/clone.py). */
#ifndef PGLC_RECURSION_H
#define PGLC_RECURSION_H

#include "call.h"

enum { PGLC_MOST_ARRAYS = 4, PGLC_MOST_RECORD_WORDS = 32, PGLC_MOST_CLASSES = 48, PGLC_MOST_GUESSED_DEPTH = 256 };

typedef struct pglc_bytes {
    uintptr_t first, count;
} pglc_bytes;

typedef struct pglc_recursion {
    pglc_bytes written[PGLC_MOST_ARRAYS]; /* by the whole recursion */
    _Atomic int64_t has_failed;           /* a check, so that the original function must run after all */
    int64_t least_size;                   /* of a call that is worth a task */
    void *state;                          /* the driver's */
} pglc_recursion;

/* The accesses of one class may start at any of `room` addresses from `first`, and go to `shift` bytes further on. */
typedef struct pglc_window {
    uintptr_t first, room, shift;
} pglc_window;

/* What one thread gives the calls that it makes on a guess, in place of a plain pglc_recursion. */
typedef struct pglc_guess {
    pglc_recursion recursion;
    int64_t fuel; /* the steps until it must poll */
    pglc_window windows[PGLC_MOST_CLASSES];
} pglc_guess;

/* Makes the call in a record. `task` is the number of the task that it is part of. */
typedef void (*pglc_runner)(pglc_recursion *recursion, int64_t *record, int64_t depth, int64_t task);

#pragma GCC visibility push(hidden)

/* Divide and conquer. Each call writes only the bytes that its arguments name, and checks that it does. The driver
 * saves all of those first. It returns 0, having put them back, if a check fails. */
int32_t pglc_divide(pglc_call *call, pglc_recursion *recursion, pglc_runner run, int64_t *record, int64_t size);

/* Offers a call to other threads. Returns the new task's number, or 0 if the caller must make the call itself. */
int64_t pglc_fork(pglc_recursion *recursion, int64_t *record, int64_t depth, int64_t parent);
void pglc_join(pglc_recursion *recursion, int64_t task);

/* A search, in which no result steers the calls that follow. `top` runs the first levels, once to collect the
 * calls below them and once more to combine what `leaf` has made of those. Returns 0 if a check fails. */
int32_t pglc_explore(pglc_call *call, pglc_recursion *recursion, pglc_runner top, pglc_runner leaf, int64_t *record,
                     int64_t words);

/* For `top`. Returns the record to take the call's outcome from, or null if `top` is to make the call. */
const int64_t *pglc_defer(pglc_recursion *recursion, const int64_t *record, int64_t depth);

/* Any other search. `mirrored` has a bit for each class of accesses to memory that the search may change. */
int32_t pglc_speculate(pglc_call *call, pglc_recursion *recursion, pglc_runner top, pglc_runner leaf, int64_t *record,
                       int64_t words, int64_t result_word, uint64_t mirrored, int32_t results_steer);

/* Its `top` asks the first as it would pglc_defer, and then tells the second the call's result. */
const int64_t *pglc_guess_call(pglc_guess *guess, int64_t *record, int64_t depth);
void pglc_guess_return(pglc_guess *guess, const int64_t *record, int64_t depth);

/* For an access outside its class's window, for fuel that has run out, and for a check that fails. */
void pglc_touch(pglc_guess *guess, int64_t class, uintptr_t address, uintptr_t size, int32_t writes);
void pglc_poll(pglc_guess *guess);
_Noreturn void pglc_stop_guess(pglc_guess *guess);

#pragma GCC visibility pop

static inline bool pglc_has_failed(pglc_recursion *recursion)
{
    return atomic_load_explicit(&recursion->has_failed, memory_order_relaxed);
}

/* Which call set errno last is not known, so any that does makes the original function run. */
static inline void pglc_run_call(pglc_recursion *recursion, pglc_runner run, int64_t *record, int64_t depth, int64_t task)
{
    run(recursion, record, depth, task);
    if (errno)
        atomic_store(&recursion->has_failed, 1);
}

#endif
