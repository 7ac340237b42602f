/* Chooses how to run the calls of one region at one size, from their measured times. It reads no clock
 * and shares nothing: the caller reports what happened, and is told what to do next. */
#ifndef PGLC_POLICY_H
#define PGLC_POLICY_H

#include "internal.h"

enum pglc_choice { PGLC_ORIGINAL, PGLC_SERIAL, PGLC_THREADED, PGLC_CHOICE_COUNT };

enum { PGLC_SPEEDUP_SHIFT = 8, PGLC_RECENT_WINDOWS = 3, PGLC_BARRED = -1 };

typedef struct pglc_model {
    int64_t serial_speedup; /* in units of 2^-PGLC_SPEEDUP_SHIFT */
    int64_t threads;        /* that a call of this size would use */
    bool pinned;
} pglc_model;

/* Make `untimed_calls` calls as `untimed`, then time calls as `timed` and report each one. */
typedef struct pglc_plan {
    int32_t untimed_calls;
    uint8_t untimed, timed;
} pglc_plan;

typedef struct pglc_sample {
    enum pglc_choice choice;
    int64_t cycles, ns, threads;
    int64_t idle_ns; /* of `ns`, in which the caller slept, waiting for its team */
} pglc_sample;

/* Consecutive calls, added up until they are long enough to measure. */
typedef struct pglc_window {
    int64_t ns, cycles, calls, idle_ns;
} pglc_window;

/* A cost is nanoseconds per 2^16 modelled cycles, or 0 if it is not known. */
typedef struct pglc_rival {
    int64_t cost;
    int64_t waited_ns; /* that the favourite has run since this was last tried */
    int64_t losses;    /* or PGLC_BARRED, if it must never be tried */
    bool stalled;      /* it lost by its stalls, which its cost leaves out */
} pglc_rival;

typedef struct pglc_policy {
    pglc_model model;
    uint8_t favourite, running; /* they differ during a trial */
    uint8_t guard_failures;     /* in a row */
    pglc_window window;
    int64_t favourite_windows, recent_costs[PGLC_RECENT_WINDOWS];
    pglc_window reign; /* the favourite's windows, less its cold first one */
    int64_t stalls;    /* those of them that were mostly idle */
    int64_t trial_windows, trial_cost;
    pglc_rival rivals[PGLC_CHOICE_COUNT];
} pglc_policy;

PGLC_HIDDEN enum pglc_choice pglc_model_choice(pglc_model model);
PGLC_HIDDEN pglc_plan pglc_policy_start(pglc_policy *policy, pglc_model model);
PGLC_HIDDEN pglc_plan pglc_policy_ran(pglc_policy *policy, pglc_sample sample);

/* Whether a long call has run the original loop only to time it, and threads are yet to be tried. */
PGLC_HIDDEN bool pglc_policy_expects_threads(const pglc_policy *policy, int64_t call_ns);

/* Whether the original loop has won for long enough, on calls so short that choosing is a visible cost. */
PGLC_HIDDEN bool pglc_policy_is_settled(const pglc_policy *policy, int64_t cycles);

/* The sample's time is what the guard wasted. */
PGLC_HIDDEN pglc_plan pglc_policy_guard_failed(pglc_policy *policy, pglc_sample sample);

#endif
