/* The worker threads. One call of a region at a time hires them, runs jobs on them, and releases them.
 *
 * Modules built by different releases may share one pool, so any change to the types in this file needs
 * a new name for pglc_shared_pool_v2. */
#ifndef PGLC_POOL_H
#define PGLC_POOL_H

#include "internal.h"

/* Memory that the hirer may use as it likes; one for each member of the team. */
typedef struct pglc_lane {
    _Alignas(128) unsigned char bytes[384];
} pglc_lane;

typedef struct pglc_team {
    int64_t size; /* the caller included */
    pglc_lane *lanes;
    /* Set by a signal handler on the caller's thread. Workers must then return from the job, leaving the
     * rest to the caller, who never sees it set while one of them is still at work. */
    const _Atomic bool *dismissed;
} pglc_team;

/* Worker 0 is the caller, and must be able to finish the job alone: any other worker may come late, twice
 * or never. */
typedef void (*pglc_job)(void *argument, int64_t worker);

typedef struct pglc_pool {
    /* A team of 2 to `size`, whose pool is the call's until it is released. Or a team of 1, not to be run,
     * which leaves the pool with whoever had it. */
    pglc_team (*hire)(const pglc_call *call, int64_t size, int64_t cpus, int64_t cycles);
    /* Returns when every worker that started the job has finished it, with the nanoseconds it slept until then. */
    int64_t (*run)(pglc_job job, void *argument, int64_t spin_ns);
    /* Does nothing unless the call has the pool. A job that is still running is cut short. Returns the
     * nanoseconds spent on starting and stopping workers, unless even calls that come fast would spend them. */
    int64_t (*release)(const pglc_call *call);
} pglc_pool;

PGLC_HIDDEN const pglc_pool *pglc_get_pool(void);

#endif
