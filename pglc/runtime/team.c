#include "team.h"
#include "system.h"

#include "scratch.h"

enum {
    /* A thread with no CPU of its own costs context switches. */
    CYCLES_PER_SURPLUS_THREAD = 1 << 21,
    /* Starting threads takes about 0.1 ms, and makes malloc and stdio take locks from then on. */
    CYCLES_BEFORE_FIRST_THREAD = 1 << 20,
    MEMBER_SPIN_NS = 100000,
};

static bool threads_repay_starting(int64_t cycles)
{
    static _Atomic int64_t offered;
    return atomic_load_explicit(&offered, memory_order_relaxed) >= CYCLES_BEFORE_FIRST_THREAD ||
           atomic_fetch_add_explicit(&offered, cycles, memory_order_relaxed) + cycles >= CYCLES_BEFORE_FIRST_THREAD;
}

/* A second signal may run this again before it has ended. */
static void give_back(void *call)
{
    pglc_state_of(call)->upkeep_ns = pglc_get_pool()->release(call);
    void *workspace = __atomic_exchange_n(&pglc_state_of(call)->workspace, NULL, __ATOMIC_RELAXED);
    if (workspace)
        pglc_return_scratch(workspace);
}

void pglc_end_call(pglc_call *call)
{
    give_back(call);
    if (pglc_state_of(call)->has_pool)
        _pthread_cleanup_pop(pglc_state_of(call)->cleanup, 0);
}

static pglc_team hire(pglc_call *call, int64_t size, int64_t cycles)
{
    pglc_call_state *state = pglc_state_of(call);
    if (!state->has_pool)
        _pthread_cleanup_push(state->cleanup, give_back, call);
    pglc_team team = pglc_get_pool()->hire(call, size, state->settings.cpus, cycles);
    state->has_pool |= team.size > 1;
    if (!state->has_pool)
        _pthread_cleanup_pop(state->cleanup, 0);
    return team;
}

pglc_team pglc_hire_team(pglc_call *call, int64_t limit, int64_t cycles)
{
    const pglc_team alone = { .size = 1 };
    pglc_settings settings = pglc_state_of(call)->settings;
    int64_t size = pglc_min(call->threads, limit);
    if (settings.device != PGLC_DEVICE_CPU) {
        size = pglc_min(size, cycles / PGLC_CYCLES_PER_THREAD);
        size = pglc_min(size, pglc_max(settings.cpus, cycles / CYCLES_PER_SURPLUS_THREAD));
        if (size > 1 && !threads_repay_starting(cycles))
            return alone;
    }
    return size > 1 ? hire(call, size, cycles) : alone;
}

int64_t pglc_team_spin_ns(pglc_call *call, pglc_team team)
{
    return team.size <= pglc_state_of(call)->settings.cpus ? MEMBER_SPIN_NS : 0;
}

static void keep_later(pglc_math_event *last, int64_t code, const int64_t *stamp)
{
    int i = 0;
    while (last->code && i < PGLC_STAMP_LENGTH && stamp[i] == last->stamp[i])
        i++;
    if (last->code && i < PGLC_STAMP_LENGTH && stamp[i] < last->stamp[i])
        return;
    last->code = code;
    memcpy(last->stamp, stamp, sizeof last->stamp);
}

void pglc_math_error(pglc_call *call, int64_t worker, int32_t code, const int64_t stamp[PGLC_STAMP_LENGTH])
{
    pglc_call_state *state = pglc_state_of(call);
    if (code)
        keep_later(state->lanes ? &pglc_member_of(state->lanes, worker)->last_error : &state->last_error, code, stamp);
    errno = 0;
}

_Atomic int64_t pglc_team_ns;

void pglc_run_team(pglc_call *call, pglc_team team, pglc_job job, void *argument)
{
    pglc_call_state *state = pglc_state_of(call);
    int64_t recorders = state->sets_errno ? team.size : 0;
    for (int64_t worker = 0; worker < recorders; worker++)
        pglc_member_of(team.lanes, worker)->last_error.code = 0;
    state->lanes = team.lanes;

    int64_t started_ns = pglc_now_ns();
    state->idle_ns += pglc_get_pool()->run(job, argument, pglc_team_spin_ns(call, team));
    atomic_fetch_add_explicit(&pglc_team_ns, (pglc_now_ns() - started_ns) * team.size, memory_order_relaxed);

    state->lanes = NULL;
    state->threads_used = pglc_max(state->threads_used, team.size);
    for (int64_t worker = 0; worker < recorders; worker++) {
        const pglc_math_event *event = &pglc_member_of(team.lanes, worker)->last_error;
        if (event->code)
            keep_later(&state->last_error, event->code, event->stamp);
    }
}
