/* What is remembered about a region between its calls. Any number of threads may use it at once. */
#ifndef PGLC_HISTORY_H
#define PGLC_HISTORY_H

#include "policy.h"
#include "settings.h"

/* What became of a guard, or of a round of a coarse loop. */
enum pglc_check { PGLC_PASSED, PGLC_FAILED, PGLC_STOPPED, PGLC_CHECK_RESULTS };

typedef struct pglc_tally {
    _Atomic int64_t calls, ns, most_threads, cycles; /* cycles are the CGRA's */
} pglc_tally;

/* The calls whose modelled cycles have the same highest bit. */
typedef struct pglc_bucket pglc_bucket;

typedef struct pglc_history {
    const pglc_region *region;
    struct pglc_history *next;
    pglc_tally tallies[PGLC_DEVICE_COUNT];
    _Atomic int64_t checks[PGLC_CHECK_RESULTS];
    pglc_bucket *_Atomic buckets[PGLC_WHOLE_BITS];
    _Atomic int64_t brief_calls; /* in a row, for PGLC_STATS */
    pglc_counters *_Atomic counters;
} pglc_history;

typedef struct pglc_decision {
    enum pglc_choice choice;
    pglc_bucket *bucket;
    bool timed;
} pglc_decision;

/* Zeroed and never freed, or null. */
PGLC_HIDDEN void *pglc_allocate(size_t bytes);

/* Null if memory runs out. */
PGLC_HIDDEN pglc_history *pglc_history_of(pglc_region *region);

/* Every region that has a history, linked through `next`. */
PGLC_HIDDEN pglc_history *pglc_all_histories(void);

PGLC_HIDDEN pglc_decision pglc_decide(pglc_region *region, int64_t cycles, pglc_settings settings);
PGLC_HIDDEN void pglc_report(pglc_bucket *bucket, pglc_sample sample, bool guard_failed);

/* Makes the next call a timed one. */
PGLC_HIDDEN void pglc_resume_timing(pglc_bucket *bucket);

#endif
