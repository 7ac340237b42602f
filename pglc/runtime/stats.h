/* PGLC_STATS: counts calls, and writes them out when the module is unloaded. */
#ifndef PGLC_STATS_H
#define PGLC_STATS_H

#include "history.h"

/* How many calls this one's time stands for: 0 if it need not be timed. */
PGLC_HIDDEN int64_t pglc_stats_weight(pglc_region *region, int64_t cycles);

/* What a call of that weight adds to the region's time. */
PGLC_HIDDEN int64_t pglc_weighted_ns(pglc_region *region, int64_t cycles, int64_t weight, int64_t ns);

PGLC_HIDDEN void pglc_count_calls(pglc_region *region, enum pglc_device device, int64_t calls, int64_t ns, int64_t threads);

PGLC_HIDDEN void pglc_count_check(pglc_region *region, enum pglc_check result);

static inline void pglc_count_call(pglc_region *region, enum pglc_device device, int64_t ns, int64_t threads)
{
    pglc_count_calls(region, device, 1, ns, threads);
}

#endif
