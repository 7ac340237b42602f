/* pglc_enter and pglc_leave: choose a version, run it, and hide every trace of having done so. */
#include "call.h"
#include "float_state.h"
#include "history.h"
#include "stats.h"
#include "system.h"
#include "team.h"

static pglc_decision decide(pglc_region *region, void *frame, pglc_call_state *state)
{
    const pglc_decision original = { PGLC_ORIGINAL, NULL, false }, forced = { PGLC_THREADED, NULL, false };
    if (state->settings.device == PGLC_DEVICE_ORIGINAL || pglc_floats_need_original(region))
        return original;
    if (state->settings.device == PGLC_DEVICE_CPU)
        return forced;
    if (state->settings.device != PGLC_DEVICE_ANY && region->flags & PGLC_REGION_JOINS)
        return original;
    uint32_t flags = pglc_float_flags();
    state->cycles = pglc_whole(region->cycles(frame), 0);
    pglc_set_float_flags(flags);
    return state->cycles < PGLC_MINIMUM_CYCLES ? original : pglc_decide(region, state->cycles, state->settings);
}

/* Returns whether the guard held. */
static bool run_version(const pglc_region *region, void *frame, pglc_call *call)
{
    pglc_call_state *state = pglc_state_of(call);
    state->lanes = NULL;
    state->workspace = NULL;
    state->last_error.code = 0;
    state->sets_errno = region->flags & PGLC_REGION_SETS_ERRNO;
    struct _pthread_cleanup_buffer cleanup;
    state->cleanup = &cleanup;
    state->has_pool = false;
    int *error = &errno, saved_errno = *error;
    uint32_t flags = pglc_float_flags();
    pglc_hand_over(state->sets_errno);

    bool ran = region->cpu[pglc_region_isa(region, state->settings)](frame, call);

    if (state->has_pool || state->workspace)
        pglc_end_call(call);
    state->cleanup = NULL;
    if (!ran || region->flags & PGLC_REGION_INTEGERS) /* whose cost formulas are in floating point */
        pglc_set_float_flags(flags);
    *error = ran && state->last_error.code ? (int)state->last_error.code : saved_errno;
    return ran;
}

static bool is_timed(const pglc_call_state *state) { return state->bucket || state->stats_weight; }

static pglc_sample sample_of(const pglc_call_state *state, enum pglc_choice choice)
{
    int64_t ns = is_timed(state) ? pglc_now_ns() - state->started_ns : 0;
    return (pglc_sample){ choice, state->cycles, ns, state->threads_used, state->idle_ns };
}

static void record(pglc_region *region, const pglc_call_state *state, enum pglc_choice choice)
{
    pglc_sample sample = sample_of(state, choice);
    if (state->settings.stats)
        pglc_count_call(region, choice == PGLC_ORIGINAL ? PGLC_DEVICE_ORIGINAL : PGLC_DEVICE_CPU,
                        pglc_weighted_ns(region, state->cycles, state->stats_weight, sample.ns), sample.threads);
    sample.ns -= state->upkeep_ns;
    if (state->bucket)
        pglc_report(state->bucket, sample, false);
}

int32_t pglc_enter(pglc_region *region, void *frame, pglc_call *call)
{
    if (region->abi_version != PGLC_ABI_VERSION)
        return PGLC_RUN_ORIGINAL;
    pglc_call_state *state = pglc_state_of(call);
    state->settings = pglc_get_settings();
    state->cycles = state->idle_ns = state->upkeep_ns = 0;
    state->threads_used = 1;
    pglc_decision decision = decide(region, frame, state);
    call->threads = decision.choice == PGLC_THREADED ? state->settings.threads : 1;
    state->bucket = decision.timed ? decision.bucket : NULL;
    state->stats_weight = state->settings.stats ? pglc_stats_weight(region, state->cycles) : 0;
    if (is_timed(state))
        state->started_ns = pglc_now_ns();

    if (decision.choice != PGLC_ORIGINAL) {
        const bool ran = run_version(region, frame, call);
        if (state->settings.stats)
            pglc_count_check(region, ran ? PGLC_PASSED : PGLC_FAILED);
        if (ran) {
            if (state->bucket || state->settings.stats)
                record(region, state, decision.choice);
            return PGLC_DONE;
        }
        if (state->bucket)
            pglc_report(state->bucket, sample_of(state, decision.choice), true);
        else if (decision.bucket)
            pglc_resume_timing(decision.bucket);
        state->bucket = NULL;
        state->threads_used = 1;
    }
    if (is_timed(state))
        return PGLC_RUN_ORIGINAL_TIMED;
    if (state->settings.stats)
        record(region, state, PGLC_ORIGINAL);
    return PGLC_RUN_ORIGINAL;
}

void pglc_leave(pglc_region *region, pglc_call *call)
{
    record(region, pglc_state_of(call), PGLC_ORIGINAL);
}
