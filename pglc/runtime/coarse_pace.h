/* Decides who runs the next iterations of a coarse loop, from measured times. It reads no clock.
 *
 * The host's own loop is timed in slices. Rounds then run on credit, which grows by what they save. When it runs
 * out, the host's loop runs for long enough that the loss is a small share of the time. A program may have
 * hundreds of such loops, so what any of them has lost also delays the others. */
#ifndef PGLC_COARSE_PACE_H
#define PGLC_COARSE_PACE_H

#include "coarse_round.h"

enum { PGLC_PACE_SHIFT = 8, PGLC_PACES = 32 };

/* For the runs of one loop that are of about the same size. */
typedef struct pglc_pace {
    int64_t size;          /* which tells it from the others; 0 if it is not in use */
    int64_t cost;          /* of an iteration of the host's loop, in units of 2^-PGLC_PACE_SHIFT ns; 0 if unknown */
    int64_t samples_due, sample_iterations;
    int64_t least_sampled, second_least_sampled;
    int64_t until_sample_ns, between_samples_ns;
    int64_t rest_ns, credit_ns, losses;
    bool is_trying;
    int64_t rounds, warming_ns; /* that have committed since the last rest; and what the first few of them lost */
    int64_t round_ns, detail;
    int64_t log_bytes, own_bytes; /* for an iteration, rounded up; and for a chunk */
} pglc_pace;

typedef struct pglc_pacer {
    int64_t spare_ns; /* that offers which gain nothing may still cost */
    bool has_trusted;
    pglc_pace paces[PGLC_PACES];
    int64_t trusted[]; /* the values with which its steady scratch was last checked */
} pglc_pacer;

typedef struct pglc_step {
    enum { PGLC_HOST, PGLC_SAMPLE, PGLC_ROUND } by;
    int64_t iterations, chunks, ns;
} pglc_step;

#pragma GCC visibility push(hidden)

pglc_pace *pglc_pace_for(pglc_pacer *pacer, int64_t iterations, int64_t iteration_bytes);

/* `left` is PGLC_NEVER if it is not known. */
pglc_step pglc_next_step(pglc_pace *pace, int64_t left, int64_t threads, bool is_first_offer);

/* `busy_ns` is for how long of that the regions within the loop kept every thread at work. */
void pglc_sampled(pglc_pace *pace, int64_t iterations, int64_t ns, int64_t busy_ns);

/* Returns the time saved. */
int64_t pglc_round_ran(pglc_pace *pace, pglc_step step, pglc_result result, int64_t ns);

static inline int64_t pglc_ns_for(const pglc_pace *pace, int64_t iterations)
{
    int64_t product;
    return __builtin_mul_overflow(iterations, pace->cost, &product) ? INT64_MAX >> PGLC_PACE_SHIFT : product >> PGLC_PACE_SHIFT;
}

static inline int64_t pglc_iterations_in(const pglc_pace *pace, int64_t ns)
{
    return pglc_max((ns << PGLC_PACE_SHIFT) / pglc_max(pace->cost, 1), 1);
}

#pragma GCC visibility pop

#endif
