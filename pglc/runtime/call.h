/* The runtime's part of a pglc_call. */
#ifndef PGLC_CALL_H
#define PGLC_CALL_H

#include "pool.h"
#include "settings.h"

#include <errno.h>
#include <pthread.h>

typedef struct __attribute__((may_alias)) pglc_math_event {
    int64_t code; /* 0 if there has been none */
    int64_t stamp[PGLC_STAMP_LENGTH];
} pglc_math_event;

typedef struct __attribute__((may_alias)) pglc_call_state {
    pglc_settings settings;
    pglc_lane *lanes; /* of the team that is running */
    void *workspace;
    struct pglc_bucket *bucket; /* null unless the policy wants this call's time */
    int64_t cycles, started_ns, threads_used, stats_weight;
    int64_t idle_ns;
    int64_t upkeep_ns; /* of the pool, which says nothing about this version */
    struct _pthread_cleanup_buffer *cleanup; /* in a frame that any jump out of the call passes over */
    bool sets_errno, has_pool;
    pglc_math_event last_error;
} pglc_call_state;

_Static_assert(sizeof(pglc_call_state) <= sizeof((pglc_call *)0)->opaque, "the state fits in a pglc_call");

static inline pglc_call_state *pglc_state_of(pglc_call *call) { return (pglc_call_state *)call->opaque; }

/* Called whenever control passes to region code. */
static inline void pglc_hand_over(bool sets_errno)
{
    if (sets_errno)
        errno = 0;
}

#endif
