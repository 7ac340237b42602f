/* pglc_advance: takes an offer from a coarse loop, and hides every trace of having done so. */
#include "coarse_pace.h"
#include "float_state.h"
#include "history.h"
#include "stats.h"
#include "system.h"
#include "team.h"

enum {
    OFFER_NS = 400,        /* about what an offer costs */
    OFFER_SHARE = 200,     /* offers that gain nothing may cost one part in this many */
    PATIENCE_NS = 1000000,
    BUSY_SKIPS = 64,
    BUSY_ITERATIONS = 4096,
    CYCLES_PER_NS = 3,
    FIRST_FORCED_ITERATIONS = 64,
    MOST_FORCED_ITERATIONS = 1 << 16,
};

static pglc_round shared_round;
static _Atomic bool is_busy;

static void skip(pglc_loop *loop, int64_t runs, int64_t patience)
{
    __atomic_store_n(&loop->patience, patience, __ATOMIC_RELAXED);
    __atomic_store_n(&loop->skips, runs, __ATOMIC_RELAXED);
}

/* As in team.c, this also runs if a signal handler jumps out of the round. */
static void give_back(void *unused)
{
    (void)unused;
    if (shared_round.chunks)
        pglc_stop_catching_faults(&shared_round.chunks->attempt);
    atomic_store_explicit(&is_busy, false, memory_order_release);
}

/* For PGLC_STATS. A conflict counts only once a finer inspection cannot clear it. */
static void count_round(const pglc_round *round, int64_t iterations, pglc_result result, int64_t detail)
{
    const bool has_passed = result.has_ended || 2 * result.committed >= iterations;
    const bool has_failed = result.has_conflict ? detail == PGLC_FINEST_INSPECTION : result.stopping;
    if (pglc_state_of(round->call)->settings.stats && (has_passed || has_failed))
        pglc_count_check(&round->loop->region, has_passed ? PGLC_PASSED : result.has_conflict ? PGLC_FAILED : PGLC_STOPPED);
}

/* PGLC_DEVICE=cpu: every iteration that can is run in a round, however short. */
static int64_t run_forced(pglc_round *round, int64_t left, int64_t *ran)
{
    int64_t detail = 0, most = FIRST_FORCED_ITERATIONS;
    while (left > 0) {
        int64_t iterations = pglc_min(left, most);
        int64_t chunks = pglc_min(pglc_min(iterations, 3 * round->call->threads), PGLC_MOST_CHUNKS);
        pglc_result result = pglc_run_round(round, iterations, chunks, INT32_MAX, detail);
        count_round(round, iterations, result, detail);
        *ran += result.committed;
        left -= left == PGLC_NEVER ? 0 : result.committed;
        if (result.has_ended)
            break;
        if (result.has_conflict && detail++ < PGLC_FINEST_INSPECTION)
            continue;
        if (result.committed < iterations)
            return pglc_max(result.stopping, INT64_C(1) << pglc_min(round->frame->failures++, 60));
        most = pglc_min(8 * most, MOST_FORCED_ITERATIONS);
    }
    return PGLC_NEVER;
}

static int64_t run_paced(pglc_round *round, int64_t left, int64_t *ran)
{
    pglc_loop *loop = round->loop;
    pglc_loop_frame *frame = round->frame;
    pglc_pacer *pacer = loop->pacer;
    if (!frame->pace)
        frame->pace = pglc_pace_for(pacer, left, left ? pglc_measure_iteration(round) : 0);
    pglc_pace *pace = frame->pace;
    pacer->spare_ns -= OFFER_NS;
    for (bool is_first = frame->offers == 1;; is_first = false) {
        pglc_step step = pglc_next_step(pace, left, round->call->threads, is_first);
        if (step.by == PGLC_SAMPLE)
            frame->sampled_iterations = step.iterations;
        if (step.by != PGLC_ROUND && is_first && pacer->spare_ns < 0) {
            int64_t run_ns = pace->cost && left != PGLC_NEVER ? pglc_ns_for(pace, left) : OFFER_NS;
            int64_t runs = OFFER_NS * OFFER_SHARE / pglc_max(run_ns, OFFER_NS / 8);
            bool is_known = pace->cost || left < 2;
            skip(loop, is_known || left == PGLC_NEVER ? runs : 0, pace->cost ? pglc_iterations_in(pace, PATIENCE_NS) : BUSY_ITERATIONS);
            pace->rest_ns -= is_known ? runs * run_ns : 0;
            pacer->spare_ns = 0;
        }
        if (step.by != PGLC_ROUND)
            return step.iterations;
        int64_t started_ns = pglc_now_ns();
        /* The loop has run for long enough to repay starting the threads. */
        int64_t cycles = pglc_max(step.ns * CYCLES_PER_NS, pace->losses || *ran ? 0 : 1 << 20);
        pglc_result result = pglc_run_round(round, step.iterations, step.chunks, cycles, pace->detail);
        count_round(round, step.iterations, result, pace->detail);
        int64_t saved_ns = pglc_round_ran(pace, step, result, pglc_now_ns() - started_ns);
        pacer->spare_ns = pglc_min(pacer->spare_ns + pglc_max(saved_ns, 0) / 8, PATIENCE_NS);
        *ran += result.committed;
        left -= left == PGLC_NEVER ? 0 : result.committed;
        if (result.has_ended)
            return PGLC_NEVER;
        if (result.stopping)
            return result.stopping;
    }
}

static bool is_still_trusted(const pglc_loop *loop, const int64_t *values)
{
    bool is_same = loop->pacer->has_trusted;
    for (int64_t i = 0; is_same && i < loop->value_slots; i++)
        is_same = !(loop->roles[i] & PGLC_STEERS_SCRATCH) || values[i] == loop->pacer->trusted[i];
    return is_same;
}

static int64_t take_offer(pglc_loop *loop, pglc_loop_frame *frame, pglc_settings settings)
{
    pglc_call call;
    struct _pthread_cleanup_buffer cleanup;
    call.threads = settings.threads;
    *pglc_state_of(&call) = (pglc_call_state){ .settings = settings, .threads_used = 1, .cleanup = &cleanup };
    pglc_round *round = &shared_round;
    round->loop = loop;
    round->frame = frame;
    round->call = &call;
    round->error = errno;
    int64_t started_ns = settings.stats ? pglc_now_ns() : 0, ran = 0, own_errno;

    pglc_clear_footprint(&round->footprint, frame);
    memset(round->values, 0, 8 * (size_t)loop->value_slots); /* a narrow value fills only part of its slot */
    int64_t left = loop->prepare(frame->given, round->values, &round->footprint);
    if (loop->flags & PGLC_LOOP_SETS_ERRNO) /* the loop may have a pointer to it */
        pglc_fetch(&round->footprint, &errno, sizeof errno, &own_errno, PGLC_OWNED, true);
    const bool was_trusted = round->is_trusted = is_still_trusted(loop, round->values);
    int64_t iterations = (settings.device == PGLC_DEVICE_CPU ? run_forced : run_paced)(round, left, &ran);

    if (round->is_trusted && !was_trusted) {
        loop->pacer->has_trusted = false;
        atomic_signal_fence(memory_order_seq_cst);
        memcpy(loop->pacer->trusted, round->values, 8 * (size_t)loop->value_slots);
        atomic_signal_fence(memory_order_seq_cst);
        loop->pacer->has_trusted = true;
    }
    memcpy(frame->given, round->values, 8 * (size_t)loop->phi_slots);
    if (pglc_state_of(&call)->has_pool)
        pglc_end_call(&call);
    if (ran && settings.stats)
        pglc_count_calls(&loop->region, PGLC_DEVICE_CPU, !frame->was_counted++, pglc_now_ns() - started_ns,
                         pglc_state_of(&call)->threads_used);
    errno = (int)round->error;
    return iterations;
}

int64_t pglc_advance(pglc_loop *loop, pglc_loop_frame *frame)
{
    if (!frame->offers++)
        *frame = (pglc_loop_frame){ .offers = 1 };
    int64_t sampled = frame->sampled_iterations, sampled_ns = sampled ? pglc_now_ns() - frame->sampled_from_ns : 0;
    frame->sampled_iterations = 0;
    pglc_settings settings = pglc_get_settings();
    if (settings.device != PGLC_DEVICE_CPU && (settings.device != PGLC_DEVICE_ANY || settings.threads < 2)) {
        skip(loop, PGLC_NEVER, PGLC_NEVER);
        return PGLC_NEVER;
    }
    if (pglc_floats_need_original(&loop->region) || atomic_exchange_explicit(&is_busy, true, memory_order_acquire)) {
        skip(loop, BUSY_SKIPS, BUSY_ITERATIONS);
        return BUSY_ITERATIONS;
    }
    struct _pthread_cleanup_buffer cleanup;
    _pthread_cleanup_push(&cleanup, give_back, NULL);
    int64_t iterations = PGLC_NEVER;
    if (sampled)
        pglc_sampled(frame->pace, sampled, sampled_ns, (pglc_team_ns - frame->sampled_from_team_ns) / settings.threads);
    if (loop->pacer || (loop->pacer = pglc_allocate(sizeof *loop->pacer + 8 * (size_t)loop->value_slots)))
        iterations = take_offer(loop, frame, settings);
    _pthread_cleanup_pop(&cleanup, 1);
    if (frame->sampled_iterations) {
        frame->sampled_from_team_ns = pglc_team_ns;
        frame->sampled_from_ns = pglc_now_ns();
    }
    return iterations;
}

PGLC_AT_UNLOAD static void unload(void)
{
    if (!atomic_exchange(&is_busy, true))
        pglc_free_round(&shared_round);
}
