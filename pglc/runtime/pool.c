#include "pool.h"
#include "float_state.h"
#include "machine.h"
#include "modules.h"
#include "stack.h"
#include "start_thread.h"
#include "system.h"
#include "workers.h"

#include <sched.h>

enum {
    IDLE_SPIN_NS = 100000,
    MOVE_INTERVAL_NS = 20000000,
    FAN_OUT = 8,          /* invitations that one thread sends */
    GATE_SIZE_SHIFT = 48, /* the gate holds the team's size, above the number of entries so far */
    RETRY_AFTER_HIRES = 256,
    /* Idle workers are kept for this long each, which is a few hundred times what one costs to replace. */
    LINGER_NS = 20000000,
    /* A program's first calls can afford to replace them sooner. */
    EARLY_CALLS = 8,
    EARLY_LINGER_NS = 500000,
    LINGER_PER_STOP_TIME = 100,
    GRACE_NS = 2000000, /* for the workers of an abandoned job to leave it by themselves */
    LONG_JOB_CYCLES = 1 << 22, /* beside which a few system calls cost nothing */
};

static struct {
    _Alignas(128) const void *_Atomic hirer;
    _Atomic pthread_t hirers_thread;
    int64_t size, hires_until_retry, calls, released_ns, stop_ns, upkeep_ns;
    size_t callers_stack_bytes;
    _Atomic bool job_is_running;
    bool is_unloaded, has_handlers, fears_handlers;
    pglc_modules modules;
    uint64_t blocked_by_jump; /* the signals of a handler that left a job, which longjmp may leave blocked */

    int64_t entries; /* when the last job ended */

    _Alignas(128) _Atomic int64_t gate;
    pglc_job job;
    void *argument;
    uint32_t float_modes, float_flags;
    _Atomic int caller_cpu;

    _Alignas(128) _Atomic bool dismissed;
    _Atomic int64_t linger_ns;

    _Alignas(128) pglc_counter finished;
    _Atomic uint32_t raised_flags;

    pglc_workers workers;
    pglc_lane lanes[PGLC_MAX_THREADS];
} pool;

static bool take(const void *hirer)
{
    return atomic_compare_exchange_strong(&pool.hirer, &(const void *){ NULL }, hirer);
}

static void give_back(void)
{
    atomic_store_explicit(&pool.hirers_thread, 0, memory_order_relaxed);
    atomic_store_explicit(&pool.hirer, NULL, memory_order_release);
}

static bool this_thread_is_hirer(void) { return atomic_load(&pool.hirers_thread) == pthread_self(); }

static void invite(int64_t sender, int64_t size)
{
    for (int64_t i = sender * FAN_OUT + 1; i < size && i <= (sender + 1) * FAN_OUT; i++)
        pglc_counter_increment(&pool.workers.each[i].invitations);
}

/* Returns the team's size, or 0 if the job is over or does not need this worker. */
static int64_t pass_gate(int64_t number)
{
    int64_t gate = atomic_load(&pool.gate);
    while (number < gate >> GATE_SIZE_SHIFT)
        if (atomic_compare_exchange_weak(&pool.gate, &gate, gate + 1))
            return gate >> GATE_SIZE_SHIFT;
    return 0;
}

/* Returns what `finished` will be once every worker has left. A signal handler may repeat it at any point. */
static int64_t shut_gate(void)
{
    const int64_t entries = (INT64_C(1) << GATE_SIZE_SHIFT) - 1;
    return atomic_fetch_and(&pool.gate, entries) & entries;
}

static bool crowds_caller(void)
{
    int cpu = sched_getcpu();
    return cpu >= 0 && cpu == atomic_load_explicit(&pool.caller_cpu, memory_order_relaxed);
}

/* Linux may wake a thread on its waker's CPU though another is idle, above all in a virtual machine, and
 * short jobs end before the load balancer notices. */
static void move_away(pglc_worker *self)
{
    int64_t now_ns = pglc_now_ns();
    if (now_ns >= self->next_move_ns) {
        self->next_move_ns = now_ns + MOVE_INTERVAL_NS;
        pglc_move_off_this_cpu(pthread_self());
    }
}

static void attend(int64_t number, int64_t size)
{
    invite(number, size);
    uint32_t inherited_flags = pool.float_flags;
    pglc_adopt_float_state(pool.float_modes, inherited_flags);
    pool.job(pool.argument, number);
    uint32_t raised = (pglc_float_flags() | pglc_long_double_flags()) & ~inherited_flags;
    if (raised)
        atomic_fetch_or(&pool.raised_flags, raised);
    pglc_counter_increment(&pool.finished);
}

/* The first worker is in every team, so it is the one to notice that the pool has fallen out of use. */
static void serve(pglc_worker *self)
{
    int64_t number = self - pool.workers.each;
    for (int64_t seen = 0; !atomic_load(&pool.workers.stopping);) {
        int64_t spin_ns = self->has_own_cpu && !crowds_caller() ? IDLE_SPIN_NS : 0;
        int64_t sleep_ns = number == 1 ? atomic_load_explicit(&pool.linger_ns, memory_order_relaxed) : PGLC_FOR_EVER;
        int64_t invitations = pglc_counter_wait(&self->invitations, seen + 1, spin_ns, sleep_ns), size;
        if (invitations == seen && take(self)) {
            pglc_ask_workers_to_stop(&pool.workers);
            give_back();
        }
        seen = invitations;
        if (self->has_own_cpu && crowds_caller())
            move_away(self);
        if ((size = pass_gate(number)))
            attend(number, size);
    }
}

static void forget_entries(void)
{
    pool.entries = 0;
    atomic_store(&pool.job_is_running, false);
    atomic_store(&pool.gate, 0);
    atomic_store(&pool.finished.value, 0);
    atomic_store(&pool.raised_flags, 0);
}

static bool job_is_running(void) { return atomic_load_explicit(&pool.job_is_running, memory_order_relaxed); }

/* The kernel fills in no more of a set. */
static uint64_t first_signals(const sigset_t *set)
{
    uint64_t signals;
    memcpy(&signals, set, sizeof signals);
    return signals;
}

static void stop_workers(void)
{
    pglc_shield shield = pglc_raise_shield();
    int64_t started_ns = pglc_now_ns(), entries = shut_gate();
    atomic_store(&pool.dismissed, true);
    bool are_busy = pglc_counter_wait(&pool.finished, entries, 0, GRACE_NS) < entries;
    if (job_is_running())
        pool.blocked_by_jump = first_signals(&shield.mask);
    pglc_stop_workers(&pool.workers, are_busy);
    forget_entries();
    pool.stop_ns = are_busy ? 0 : pglc_now_ns() - started_ns;
    pglc_lower_shield(&shield);
}

/* Some system calls fail in a process with several threads, so workers outlive a call only if calls come too
 * fast to replace them, and nothing in the process is known to make such a system call. */
static int64_t release(const pglc_call *call)
{
    if (atomic_load_explicit(&pool.hirer, memory_order_relaxed) != call)
        return 0;
    int64_t now_ns = pglc_now_ns();
    int64_t each_ns = pool.calls++ < EARLY_CALLS ? EARLY_LINGER_NS : LINGER_NS;
    int64_t linger_ns = pglc_max(each_ns * pool.workers.count, LINGER_PER_STOP_TIME * pool.stop_ns);
    if (job_is_running() || pool.modules.may_need_one_thread || now_ns - pool.released_ns >= linger_ns) {
        stop_workers();
        pool.upkeep_ns += pool.stop_ns;
        now_ns += pool.stop_ns;
    }
    pglc_name_late_workers(&pool.workers);
    pool.released_ns = now_ns;
    int64_t upkeep_ns = pool.modules.may_need_one_thread || pool.modules.may_leave_unseen ? 0 : pool.upkeep_ns;
    give_back();
    return upkeep_ns;
}

/* The thread of a running job can only reach exit or fork through a signal handler. */
static void before_exit(void *unused)
{
    (void)unused;
    if (this_thread_is_hirer() && job_is_running())
        stop_workers();
}

/* The child may return into the job, and cannot finish a piece of it that another thread has begun. */
static void before_fork(void)
{
    if (this_thread_is_hirer() && pglc_workers_are_running(&pool.workers)) {
        atomic_store(&pool.dismissed, true);
        pglc_counter_wait(&pool.finished, shut_gate(), 0, PGLC_FOR_EVER);
    }
}

static void in_child(void)
{
    pglc_forget_workers(&pool.workers);
    if (!this_thread_is_hirer()) {
        forget_entries();
        give_back();
    }
}

extern int __cxa_atexit(void (*function)(void *), void *argument, void *owner);
extern int __cxa_at_quick_exit(void (*function)(void *), void *owner);
extern void __cxa_finalize(void *owner);

/* Exit handlers run newest first, and the program's may free what the workers are writing. */
static void become_newest_exit_handler(void)
{
    __cxa_finalize(&pool);
    __cxa_atexit(before_exit, NULL, &pool);
    __cxa_at_quick_exit(before_exit, &pool);
}

static bool stacks_suffice(void) { return pool.workers.stack_bytes >= pool.callers_stack_bytes; }

static void start_workers(int64_t count, int64_t cpus)
{
    if (!stacks_suffice())
        stop_workers();
    atomic_store_explicit(&pool.linger_ns, LINGER_NS * count, memory_order_relaxed);
    if (!pglc_start_workers(&pool.workers, count, cpus, pool.callers_stack_bytes, pool.modules.thread_local_bytes, serve))
        pool.hires_until_retry = RETRY_AFTER_HIRES;
}

static int64_t usable_workers(void)
{
    bool are_fit = stacks_suffice() && !pool.fears_handlers;
    return are_fit && !atomic_load(&pool.workers.stopping) ? pool.workers.count : 0;
}

static bool may_be_in_handler(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    if (first_signals(&mask) == pool.blocked_by_jump)
        return false;
    pool.blocked_by_jump = 0;
    return pglc_may_be_in_signal_handler();
}

/* All of this may call malloc or take a lock. */
static void prepare(int64_t count, int64_t cpus, bool looks_again)
{
    bool starts = usable_workers() < count && pool.hires_until_retry-- <= 0;
    if (!(starts || looks_again) || pool.is_unloaded || may_be_in_handler())
        return;
    int64_t started_ns = pglc_now_ns();
    pglc_shield shield = pglc_raise_shield();
    if (!pool.has_handlers)
        pthread_atfork(before_fork, NULL, in_child);
    pool.has_handlers = true;
    become_newest_exit_handler();
    pool.modules = pglc_survey_modules();
    /* A fault's handler runs on the thread at fault, and must not jump from there to the caller's stack. */
    pool.fears_handlers = pool.modules.may_jump && pglc_handles_faults();
    pool.fears_handlers |= pool.modules.may_leave_unseen && pglc_handles_signals();
    if (pool.fears_handlers)
        pool.hires_until_retry = RETRY_AFTER_HIRES;
    else if (starts)
        start_workers(count, cpus);
    pglc_lower_shield(&shield);
    pool.upkeep_ns += pglc_now_ns() - started_ns;
}

static pglc_team hire(const pglc_call *call, int64_t size, int64_t cpus, int64_t cycles)
{
    const pglc_team alone = { .size = 1 };
    bool is_first = atomic_load_explicit(&pool.hirer, memory_order_relaxed) != call, is_long = cycles >= LONG_JOB_CYCLES;
    if (is_first) {
        if (!take(call))
            return alone;
        atomic_store_explicit(&pool.hirers_thread, pthread_self(), memory_order_relaxed);
        pool.upkeep_ns = 0;
        pool.callers_stack_bytes = pglc_stack_for_workers(is_long || !usable_workers() || pool.modules.may_change_stacks);
    }
    if (pool.callers_stack_bytes) {
        prepare(size - 1, cpus, is_first && (is_long || pool.modules.may_leave_unseen));
        pool.size = pglc_min(size, usable_workers() + 1);
        if (pool.size > 1)
            return (pglc_team){ pool.size, pool.lanes, &pool.dismissed };
    }
    if (is_first)
        give_back();
    return alone;
}

static int64_t run(pglc_job job, void *argument, int64_t spin_ns)
{
    if (atomic_load_explicit(&pool.dismissed, memory_order_relaxed))
        atomic_store(&pool.dismissed, false);
    atomic_store_explicit(&pool.caller_cpu, sched_getcpu(), memory_order_relaxed);
    pool.job = job;
    pool.argument = argument;
    pool.float_modes = pglc_float_modes();
    pool.float_flags = pglc_float_flags();
    atomic_store_explicit(&pool.job_is_running, true, memory_order_relaxed);
    atomic_store_explicit(&pool.gate, pool.size << GATE_SIZE_SHIFT | pool.entries, memory_order_release);
    invite(0, pool.size);

    job(argument, 0);

    pool.entries = shut_gate();
    int64_t idle_ns = 0;
    pglc_counter_wait_timed(&pool.finished, pool.entries, spin_ns, PGLC_FOR_EVER, &idle_ns);
    atomic_store_explicit(&pool.job_is_running, false, memory_order_relaxed);
    uint32_t raised = atomic_load_explicit(&pool.raised_flags, memory_order_relaxed);
    if (raised)
        pglc_set_float_flags(pglc_float_flags() | atomic_exchange(&pool.raised_flags, 0));
    return idle_ns;
}

/* The workers must be gone before dlclose unmaps their code. A pool that a call still has means that the
 * process is exiting during a region, and then they are left to die with it. */
PGLC_AT_UNLOAD static void unload(void)
{
    while (!take(&pool)) {
        const void *hirer = atomic_load(&pool.hirer);
        if (hirer && hirer != &pool.workers.each[1])
            return;
        sched_yield();
    }
    pool.is_unloaded = true;
    if (pool.has_handlers) {
        pglc_shield shield = pglc_raise_shield();
        pglc_free_workers(&pool.workers);
        __cxa_finalize(&pool);
        pglc_lower_shield(&shield);
    }
    give_back();
}

static const pglc_pool own_pool = { hire, run, release };

/* The runtime's only dynamic symbol. Every module that can see an earlier definition uses that one, and
 * the dynamic linker keeps its owner loaded. */
__attribute__((weak, visibility("default"))) const pglc_pool *pglc_shared_pool_v2 = &own_pool;

const pglc_pool *pglc_get_pool(void) { return pglc_shared_pool_v2; }
