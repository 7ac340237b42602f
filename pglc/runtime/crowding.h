/* Shrinks teams while other work wants the CPUs. Timing cannot show this: a process that gives up a thread hands
 * its share to the others, though all would be faster with fewer. It reads no clock and no file. */
#ifndef PGLC_CROWDING_H
#define PGLC_CROWDING_H

#include "internal.h"

enum { PGLC_CROWDING_WINDOW_NS = 5000000 };

/* All zeros is an idle machine. Any thread may read the limit, and only the pool's hirer may report. */
typedef struct pglc_crowding {
    _Atomic int64_t limit, until_ns;
    int64_t excess_ns, rests; /* the recent waiting beyond what is bearable, and the limits that it has led to */
} pglc_crowding;

/* Over some time, a team's members were ready to run for `waited_ns` in all, but had no CPU. */
typedef struct pglc_wait {
    int64_t from_ns, to_ns, waited_ns, threads;
} pglc_wait;

PGLC_HIDDEN void pglc_report_wait(pglc_crowding *crowding, pglc_wait wait);
PGLC_HIDDEN int64_t pglc_uncrowded_size(const pglc_crowding *crowding, int64_t size, int64_t now_ns);

#endif
