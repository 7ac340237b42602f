/* Fork and join. A thread that waits for a task helps only with that task's descendants, so that its stack never
 * holds more than one chain of the program's calls. */
#include "recursion.h"
#include "stack.h"
#include "start_thread.h"
#include "system.h"
#include "team.h"

enum {
    MOST_TASKS = 4096,
    TASKS_EACH = 16,
    LEAST_TASK_SIZE = 256,
    CYCLES_PER_ELEMENT = 64,
    SPARE_STACK_BYTES = 1 << 20, /* for the checked calls' larger frames */
    MOST_SAVED_BYTES = 1 << 30,
    NAP_NS = 1000000,
};

typedef struct task {
    int64_t *_Atomic record; /* while it is on offer */
    int64_t depth, parent;
    _Atomic bool has_ended;
} task;

typedef struct division {
    pglc_recursion *recursion;
    pglc_runner run;
    pglc_team team;
    pthread_t caller;
    int64_t spin_ns, *record;
    _Alignas(128) _Atomic int64_t count;
    pglc_counter news;
    task tasks[MOST_TASKS]; /* the first is the whole call */
    char saved[];
} division;

int64_t pglc_fork(pglc_recursion *recursion, int64_t *record, int64_t depth, int64_t parent)
{
    division *all = recursion->state;
    int64_t number = atomic_fetch_add(&all->count, 1);
    if (number >= MOST_TASKS)
        return 0;
    all->tasks[number].depth = depth;
    all->tasks[number].parent = parent;
    atomic_store(&all->tasks[number].record, record);
    pglc_counter_increment(&all->news);
    return number;
}

static bool take(division *all, int64_t number)
{
    task *own = &all->tasks[number];
    int64_t *record = atomic_exchange(&own->record, NULL);
    if (!record)
        return false;
    pglc_run_call(all->recursion, all->run, record, own->depth, number);
    atomic_store(&own->has_ended, true);
    pglc_counter_increment(&all->news);
    return true;
}

/* A worker may wait for what the caller takes, and a handler that forks waits for the workers. */
static bool take_with_care(division *all, int64_t number)
{
    if (pthread_self() != all->caller)
        return take(all, number);
    pglc_shield shield = pglc_raise_shield();
    bool has_taken = take(all, number);
    pglc_lower_shield(&shield);
    return has_taken;
}

static bool descends(const division *all, int64_t number, int64_t ancestor)
{
    while (number > ancestor)
        number = all->tasks[number].parent;
    return number == ancestor;
}

/* The oldest offers are the largest. */
static void help_until_end(division *all, int64_t awaited)
{
    for (;;) {
        int64_t news = atomic_load(&all->news.value), count = pglc_min(atomic_load(&all->count), MOST_TASKS);
        if (atomic_load(&all->tasks[awaited].has_ended) || (!awaited && atomic_load(all->team.dismissed)))
            return;
        bool has_helped = false;
        for (int64_t i = awaited + 1; i < count && !has_helped; i++)
            has_helped = atomic_load(&all->tasks[i].record) && descends(all, i, awaited) && take_with_care(all, i);
        if (!has_helped)
            pglc_counter_wait(&all->news, news + 1, all->spin_ns, NAP_NS);
    }
}

void pglc_join(pglc_recursion *recursion, int64_t number)
{
    if (!take(recursion->state, number))
        help_until_end(recursion->state, number);
}

static void work(void *argument, int64_t worker)
{
    division *all = argument;
    errno = 0;
    if (worker) {
        help_until_end(all, 0);
    } else {
        atomic_store(&all->tasks[0].record, all->record);
        take(all, 0);
    }
}

/* The guess at an array's end may be one element too far, so only what differs is put back. */
static void copy_arrays(division *all, bool back)
{
    char *saved = all->saved;
    for (const pglc_bytes *each = all->recursion->written; each < all->recursion->written + PGLC_MOST_ARRAYS; each++) {
        char *array = (char *)each->first;
        if (!back && each->count)
            memcpy(saved, array, each->count);
        for (uintptr_t i = 0; back && i < each->count; i++)
            if (array[i] != saved[i])
                array[i] = saved[i];
        saved += each->count;
    }
}

int32_t pglc_divide(pglc_call *call, pglc_recursion *recursion, pglc_runner run, int64_t *record, int64_t size)
{
    const bool is_forced = pglc_state_of(call)->settings.device == PGLC_DEVICE_CPU;
    int64_t bytes = 0;
    for (const pglc_bytes *each = recursion->written; each < recursion->written + PGLC_MOST_ARRAYS; each++) {
        if (each->count > MOST_SAVED_BYTES || !pglc_readable((const void *)each->first, (int64_t)each->count))
            return 0;
        bytes += (int64_t)each->count;
    }
    /* Another thread could own that element. */
    pglc_team team = pglc_caller_is_alone() ? pglc_hire_team(call, call->threads, size * CYCLES_PER_ELEMENT) : (pglc_team){ 0 };
    division *all = team.size > 1 && pglc_stack_left() >= SPARE_STACK_BYTES ? pglc_workspace(call, (int64_t)sizeof *all + bytes) : NULL;
    if (!all)
        return 0;
    memset(all, 0, sizeof *all);
    all->recursion = recursion, all->run = run, all->team = team, all->record = record, all->count = 1;
    all->caller = pthread_self();
    all->spin_ns = pglc_team_spin_ns(call, team);
    recursion->state = all;
    recursion->least_size = pglc_max(size / (team.size * TASKS_EACH), is_forced ? 2 : LEAST_TASK_SIZE);
    copy_arrays(all, false);
    pglc_run_team(call, team, work, all);
    if (pglc_has_failed(recursion))
        copy_arrays(all, true);
    return !pglc_has_failed(recursion);
}
