#include "coarse_pace.h"

enum {
    LEAST_ROUND_NS = 12000,       /* of the host's time; a shorter one cannot repay waking the workers */
    LEAST_SAMPLE_NS = 20000,
    SAMPLE_NS = 300000,
    SAMPLES = 3,                  /* in a row, of which the median counts: the first finds its data in the workers' caches */
    FIRST_REST_NS = 1000000,      /* so that a loop which hardly runs never starts a thread */
    WARMING_ROUND_NS = 250000,    /* the first after a rest, which starts threads and finds any conflict */
    FIRST_ROUND_NS = 1000000,
    WARMING_ROUNDS = 2,           /* which fill caches and map logs, and so do not use up credit */
    MOST_ROUND_NS = 256000000,
    STOPPED_ROUND_NS = 100000,
    CHUNK_NS = 20000,
    MOST_CHUNKS_EACH = 8,
    CHUNK_NS_PER_OWN_BYTE = 4,
    THREAD_LOG_BYTES = 1 << 20,   /* so that the logs stay in a cache */
    CREDIT_NS_PER_LOG_BYTE = 2,   /* about what new pages cost in a virtual machine */
    CREDIT_NS = 500000,           /* which pays for cold caches */
    MOST_WARMING_NS = 3000000,
    MOST_CREDIT_NS = 20000000,
    FIRST_BETWEEN_SAMPLES_NS = 8000000,
    MOST_BETWEEN_SAMPLES_NS = 1000000000,
    REST_PER_LOSS = 32,
    REST_PER_OTHERS_LOSS = 8,
    MOST_DOUBLINGS = 8,
    CONFLICT_DOUBLINGS = 3,       /* iterations that depend on each other seldom cease to */
};

static int64_t net_loss_ns; /* of all loops */

static int64_t magnitude(int64_t value) { return 64 - __builtin_clzll((uint64_t)value | 1); }

pglc_pace *pglc_pace_for(pglc_pacer *pacer, int64_t iterations, int64_t iteration_bytes)
{
    int64_t size = magnitude(iterations) * 67 + magnitude(iteration_bytes);
    pglc_pace *pace = NULL;
    for (int i = 0; i < PGLC_PACES; i++) {
        pace = &pacer->paces[(size + i) % PGLC_PACES];
        if (pace->size == size)
            return pace;
        if (!pace->size)
            break;
    }
    *pace = (pglc_pace){ .size = size, .sample_iterations = 1, .rest_ns = FIRST_REST_NS, .credit_ns = CREDIT_NS,
                         .between_samples_ns = FIRST_BETWEEN_SAMPLES_NS, .round_ns = WARMING_ROUND_NS };
    return pace;
}

static void rest_after(pglc_pace *pace, int64_t lost_ns)
{
    lost_ns += pace->warming_ns;
    pace->rounds = pace->warming_ns = pace->is_trying = 0;
    pace->rest_ns = pglc_max(lost_ns, LEAST_ROUND_NS) * REST_PER_LOSS << pglc_min(pace->losses++, MOST_DOUBLINGS);
    pace->credit_ns = pglc_max(pace->credit_ns, CREDIT_NS);
    pace->round_ns = WARMING_ROUND_NS;
    pace->until_sample_ns = 0;
}

void pglc_sampled(pglc_pace *pace, int64_t iterations, int64_t ns, int64_t busy_ns)
{
    int64_t cost = pglc_max((ns << PGLC_PACE_SHIFT) / iterations, 1);
    pace->rest_ns -= ns;
    if (ns >= LEAST_SAMPLE_NS && busy_ns > ns / 2) { /* a round would run those regions' original loops */
        pace->cost = cost;
        pace->samples_due = pace->least_sampled = pace->second_least_sampled = 0;
        rest_after(pace, ns);
        return;
    }
    if (!pace->cost && ns < LEAST_SAMPLE_NS && iterations == pace->sample_iterations) {
        pace->sample_iterations *= 8;
        return;
    }
    int64_t other = pglc_max(cost, pace->least_sampled);
    if (pace->least_sampled && (!pace->second_least_sampled || other < pace->second_least_sampled))
        pace->second_least_sampled = other;
    pace->least_sampled = pace->least_sampled ? pglc_min(pace->least_sampled, cost) : cost;
    pace->samples_due = ns > SAMPLES * SAMPLE_NS ? 0 : pace->samples_due - 1;
    if (pace->samples_due > 0)
        return;
    /* A first sample of a short loop was cold, so another comes before the first round. */
    pace->until_sample_ns = pace->cost || pace->rest_ns <= 0 ? pglc_max(pace->between_samples_ns, 16 * ns) : 0;
    pace->between_samples_ns = pglc_min(4 * pace->between_samples_ns, MOST_BETWEEN_SAMPLES_NS);
    pace->cost = pglc_max(pace->least_sampled, pace->second_least_sampled);
    pace->least_sampled = pace->second_least_sampled = 0;
}

pglc_step pglc_next_step(pglc_pace *pace, int64_t left, int64_t threads, bool is_first_offer)
{
    const pglc_step rest_of_it = { .by = PGLC_HOST, .iterations = PGLC_NEVER };
    if (left < 2)
        return rest_of_it;
    if (!pace->cost)
        return (pglc_step){ .by = PGLC_SAMPLE, .iterations = pglc_min(pace->sample_iterations, left - 1) };
    int64_t left_ns = pglc_ns_for(pace, left);
    if (left == PGLC_NEVER && is_first_offer)
        return (pglc_step){ .by = PGLC_HOST, .iterations = pglc_iterations_in(pace, FIRST_REST_NS) };
    int64_t wait_ns = pace->is_trying ? 0 : pace->rest_ns + REST_PER_OTHERS_LOSS * net_loss_ns;
    if (wait_ns > 0) {
        int64_t ns = pglc_min(wait_ns, left_ns);
        pace->rest_ns -= ns + 1;
        return ns == left_ns ? rest_of_it : (pglc_step){ .by = PGLC_HOST, .iterations = pglc_iterations_in(pace, ns) };
    }
    if (pace->until_sample_ns <= 0 && pace->samples_due <= 0)
        pace->samples_due = SAMPLES;
    if (pace->samples_due > 0 && (is_first_offer || left_ns > 2 * SAMPLE_NS))
        return (pglc_step){ .by = PGLC_SAMPLE, .iterations = pglc_min(pglc_iterations_in(pace, SAMPLE_NS), left - 1) };
    if (left_ns < LEAST_ROUND_NS) {
        pace->until_sample_ns -= left_ns + 1;
        return rest_of_it;
    }
    int64_t log_bytes = pglc_clamp(pace->credit_ns / CREDIT_NS_PER_LOG_BYTE, THREAD_LOG_BYTES, threads * THREAD_LOG_BYTES);
    int64_t iterations = pglc_max(pglc_iterations_in(pace, pace->round_ns), 2 * threads);
    iterations = pace->log_bytes ? pglc_clamp(log_bytes / pace->log_bytes, threads, iterations) : iterations;
    iterations = left / 3 * 2 <= iterations ? left : iterations;
    int64_t chunk_ns = pglc_max(CHUNK_NS, pace->own_bytes * CHUNK_NS_PER_OWN_BYTE);
    int64_t each = pace->rounds ? pglc_clamp(pglc_ns_for(pace, iterations) / (threads * chunk_ns), 1, MOST_CHUNKS_EACH) : 1;
    int64_t chunks = pglc_min(pglc_min(threads * each, iterations), PGLC_MOST_CHUNKS);
    return (pglc_step){ PGLC_ROUND, iterations, chunks, pglc_ns_for(pace, iterations) };
}

int64_t pglc_round_ran(pglc_pace *pace, pglc_step step, pglc_result result, int64_t ns)
{
    /* A round must be clearly faster, since it keeps other CPUs busy. */
    int64_t saved_ns = pglc_ns_for(pace, result.committed) - ns - ns / 16;
    pace->until_sample_ns -= ns;
    pace->is_trying = true;
    net_loss_ns = pglc_max(net_loss_ns - saved_ns, 0);
    bool is_warming = result.committed && pace->rounds++ < WARMING_ROUNDS && pace->warming_ns - saved_ns < MOST_WARMING_NS;
    if (is_warming && !result.stopping && saved_ns < 0)
        pace->warming_ns -= saved_ns;
    else
        pace->credit_ns = pglc_min(pace->credit_ns + saved_ns, pglc_max(MOST_CREDIT_NS, step.ns));
    if (result.committed) {
        pace->log_bytes = pglc_ceil_div(result.log_bytes, step.iterations);
        pace->own_bytes = result.own_bytes;
    }
    if (result.stopping)
        pace->round_ns = pglc_max(pglc_ns_for(pace, result.committed), STOPPED_ROUND_NS);
    else if (result.committed && pace->round_ns == WARMING_ROUND_NS)
        pace->round_ns = FIRST_ROUND_NS;
    else if (saved_ns > 0 && step.ns >= pace->round_ns / 2)
        pace->round_ns = pglc_min(2 * pace->round_ns, MOST_ROUND_NS);
    if (result.has_conflict && pace->detail < PGLC_FINEST_INSPECTION) {
        pace->detail++;
        if (pace->credit_ns >= 0)
            return saved_ns;
    }
    if (pace->credit_ns >= 4 * CREDIT_NS)
        pace->losses = pace->warming_ns = 0;
    if (result.has_conflict && !result.committed)
        pace->losses = pglc_max(pace->losses, CONFLICT_DOUBLINGS);
    if (pace->credit_ns < 0 || !(result.committed || result.stopping || result.has_ended))
        rest_after(pace, pace->credit_ns < 0 ? CREDIT_NS - pace->credit_ns : ns);
    return saved_ns;
}
