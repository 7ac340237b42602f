#include "team.h"
#include "system.h"

#include "crowding.h"
#include "scratch.h"

#include <pthread.h>

enum {
    /* A thread with no CPU of its own costs context switches. */
    CYCLES_PER_SURPLUS_THREAD = 1 << 21,
    /* Starting threads takes about 0.1 ms, and makes malloc and stdio take locks from then on. */
    CYCLES_BEFORE_FIRST_THREAD = 1 << 20,
    MEMBER_SPIN_NS = 100000,
    MOST_MISSED_WINDOWS = 8, /* by a worker that had no CPU */
    UNWATCHED_NS = 30000000, /* on an idle machine, since reading a thread's wait takes up to 40 microseconds */
};

static pglc_crowding crowding;

/* Each member reads its wait for a CPU once in a window, and adds what is new. The rest is the hirer's. */
static struct {
    int64_t number, earlier_ns, from_ns, last_job_ns;
    enum { UNWATCHED, STARTING, REPORTING } stage;
    _Atomic int64_t waited_ns; /* in the window before, which began at `earlier_ns` */
    struct {
        pthread_t thread;
        int64_t number, waited_ns;
    } members[PGLC_MAX_THREADS];
} window;

typedef struct watched_job {
    pglc_job job;
    void *argument;
} watched_job;

static void run_watched(void *argument, int64_t worker)
{
    const watched_job *it = argument;
    __typeof__(*window.members) *own = &window.members[worker];
    if (own->number < window.number) {
        int64_t waited_ns = pglc_waited_ns();
        if (own->thread == pthread_self() && own->number >= window.number - MOST_MISSED_WINDOWS)
            atomic_fetch_add_explicit(&window.waited_ns, pglc_max(waited_ns - own->waited_ns, 0), memory_order_relaxed);
        *own = (__typeof__(*own)){ pthread_self(), window.number, waited_ns };
    }
    it->job(it->argument, worker);
}

/* Waits from before a pause say nothing of what teams do to the machine. */
static void before_job(int64_t now_ns)
{
    if (now_ns - window.last_job_ns > PGLC_CROWDING_WINDOW_NS) {
        window.stage = UNWATCHED;
        window.from_ns = pglc_max(window.from_ns, now_ns);
    }
}

static void after_job(int64_t now_ns, int64_t threads)
{
    window.last_job_ns = now_ns;
    if (now_ns - window.from_ns < PGLC_CROWDING_WINDOW_NS)
        return;
    int64_t waited_ns = atomic_exchange_explicit(&window.waited_ns, 0, memory_order_relaxed);
    if (window.stage == REPORTING) {
        pglc_report_wait(&crowding, (pglc_wait){ window.earlier_ns, window.from_ns, waited_ns, threads });
        if (!crowding.excess_ns) {
            window.stage = UNWATCHED;
            window.from_ns = now_ns + UNWATCHED_NS;
            return;
        }
    }
    window.number += window.stage == UNWATCHED ? MOST_MISSED_WINDOWS + 1 : 1;
    window.stage = window.stage == UNWATCHED ? STARTING : REPORTING;
    window.earlier_ns = window.from_ns;
    window.from_ns = now_ns;
}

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
        if (size > 1 && atomic_load_explicit(&crowding.limit, memory_order_relaxed))
            size = pglc_uncrowded_size(&crowding, size, pglc_now_ns());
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
    before_job(started_ns);
    state->idle_ns += pglc_get_pool()->run(run_watched, &(watched_job){ job, argument }, pglc_team_spin_ns(call, team));
    int64_t ended_ns = pglc_now_ns();
    after_job(ended_ns, team.size);
    atomic_fetch_add_explicit(&pglc_team_ns, (ended_ns - started_ns) * team.size, memory_order_relaxed);

    state->lanes = NULL;
    state->threads_used = pglc_max(state->threads_used, team.size);
    for (int64_t worker = 0; worker < recorders; worker++) {
        const pglc_math_event *event = &pglc_member_of(team.lanes, worker)->last_error;
        if (event->code)
            keep_later(&state->last_error, event->code, event->stamp);
    }
}
