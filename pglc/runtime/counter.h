/* A number that threads can wait on: they spin briefly, then sleep on a futex. */
#ifndef PGLC_COUNTER_H
#define PGLC_COUNTER_H

#include "internal.h"

typedef struct pglc_counter {
    _Atomic int64_t value;
    _Atomic uint32_t has_sleepers;
} pglc_counter;

PGLC_HIDDEN void pglc_counter_increment(pglc_counter *counter);
PGLC_HIDDEN void pglc_counter_publish(pglc_counter *counter, int64_t value);

enum { PGLC_FOR_EVER = 0 };

/* Returns the value once it is at least `target`, or sooner if it has slept for `sleep_ns`. */
PGLC_HIDDEN int64_t pglc_counter_wait(pglc_counter *counter, int64_t target, int64_t spin_ns, int64_t sleep_ns);

/* The same, adding to `*slept_ns` any time that it spends asleep. */
PGLC_HIDDEN int64_t pglc_counter_wait_timed(pglc_counter *counter, int64_t target, int64_t spin_ns, int64_t sleep_ns,
                                            int64_t *slept_ns);

#endif
