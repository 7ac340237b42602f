/* A search whose calls depend on one another, through a board that they mark, a bound or a result.
 *
 * The top of the search runs on the caller's thread, over a mirror of the program's memory. At the first call below
 * the cut whose outcome is unknown, it goes on as if such calls changed nothing, to collect a batch of them. Threads
 * run those, each over a mirror of its own. The top then starts again, takes what is settled from a log, and accepts
 * each outcome whose arguments and reads prove to be the true ones. So every call that counts has seen what it sees
 * in the original. The program's memory changes only at the very end.
 *
 * Work is counted in steps, which are calls and the trips of loops that might not end. A task that takes too many is
 * stopped, and the cut moves below it. That splits the large branches, and ends any that should never have run. */
#include "faults.h"
#include "recursion_mirror.h"
#include "stack.h"
#include "system.h"
#include "team.h"

enum {
    MOST_TASKS = 1024,
    MOST_ENTRIES = 4096,
    MOST_PATCHES = 1 << 13,        /* for each of the log, the tasks' images and their outcomes */
    LEAST_QUANTUM = 1 << 15,       /* the steps that a task may take */
    FORCED_QUANTUM = 64,
    QUANTA_SO_FAR = 32,            /* the quantum grows with the work that is done */
    TASKS_IN_A_QUANTUM = 256,      /* if there are more, the cut moves up */
    QUANTA_IN_THE_TOP = 64,        /* without a call */
    STEPS_IN_A_POLL = 256,
    SPARE_MISSES = 4096,           /* of windows, beyond one for each step */
    PATIENCE = 128,                /* batches that end in a wrong guess */
    TASK_STACK_BYTES = 1 << 18,    /* which a task may pass between two polls */
    SPARE_STACK_BYTES = 1 << 21,
    TEAM_CYCLES = 1 << 24,
};

typedef enum ending { NOT_RUN, DONE, TOO_LONG, FAILED } ending;

typedef struct task {
    _Alignas(64) int64_t record[PGLC_MOST_RECORD_WORDS];
    int64_t depth, steps;
    pglc_image start, outcome;
    ending ending;
} task;

/* A call that the top has made for certain. One that has returned stands for all the calls within it. */
typedef struct entry {
    bool has_returned;
    int64_t result, root[PGLC_MOST_RECORD_WORDS]; /* whose tallies are those after it */
    pglc_image image;
} entry;

typedef struct hull {
    uintptr_t first, end;
} hull;

typedef struct view {
    _Alignas(128) pglc_guess guess;
    pglc_attempt attempt;
    task *task; /* or null, for the top */
    int64_t steps, misses;
    uintptr_t stack_limit;
    hull hulls[PGLC_MOST_CLASSES];
    pglc_mirror mirror;
} view;

typedef struct search {
    pglc_call *call;
    pglc_runner top, leaf;
    const int64_t *given;
    int64_t words, result_word, root[PGLC_MOST_RECORD_WORDS];
    uint64_t mirrored; /* a bit for each class */
    bool results_steer;
    pglc_team team;

    int64_t quantum, least_quantum, poll_steps, cut, batch_size, expected;
    int64_t first_steps, later_steps, wrong_guesses; /* accepted from the first task of a batch, and from the others */
    int64_t recent_tasks, recent_steps, deepenings;  /* since the cut last moved; in a row */

    enum { ACCEPTING, CERTAIN, COLLECTING } phase;
    int64_t count, accepted, images_used, last_call_steps, phase_steps;
    int64_t replayed, logged, open[PGLC_MOST_GUESSED_DEPTH + 1];
    _Alignas(128) _Atomic int64_t claimed, outcomes_used;
    _Alignas(128) _Atomic int64_t last_useful;

    task tasks[MOST_TASKS];
    entry log[MOST_ENTRIES];
    pglc_patch log_images[MOST_PATCHES], images[MOST_PATCHES], outcomes[MOST_PATCHES];
    view views[]; /* the top's, and then each worker's */
} search;

static search *search_of(const view *it) { return it->guess.recursion.state; }
static int64_t steps_of(const view *it) { return it->steps + search_of(it)->poll_steps - it->guess.fuel; }

void pglc_stop_guess(pglc_guess *guess) { pglc_stop_attempt(&((view *)guess)->attempt); }

static void widen(hull *it, hull by)
{
    if (by.end)
        *it = it->end ? (hull){ it->first < by.first ? it->first : by.first, it->end > by.end ? it->end : by.end } : by;
}

void pglc_touch(pglc_guess *guess, int64_t class, uintptr_t address, uintptr_t size, int32_t writes)
{
    view *it = (view *)guess;
    pglc_window *window = &guess->windows[class];
    hull *own = &it->hulls[class];
    if (!size)
        return;
    if (address + size < address)
        pglc_stop_guess(guess);
    widen(own, (hull){ address, address + size });
    if (!(search_of(it)->mirrored >> class & 1))
        *window = (pglc_window){ own->first, own->end - own->first - size + 1, 0 };
    else if (++it->misses > SPARE_MISSES + steps_of(it) || !pglc_widen_window(&it->mirror, window, address, size, writes))
        pglc_stop_guess(guess);
}

void pglc_poll(pglc_guess *guess)
{
    view *it = (view *)guess;
    const search *all = search_of(it);
    it->steps += guess->fuel = all->poll_steps;
    if ((uintptr_t)__builtin_frame_address(0) < it->stack_limit) {
        pglc_stop_guess(guess);
    } else if (!it->task) {
        if (it->steps - all->last_call_steps > QUANTA_IN_THE_TOP * all->quantum)
            pglc_stop_guess(guess);
    } else if (it->steps > all->quantum || it->task - all->tasks > atomic_load_explicit(&all->last_useful, memory_order_relaxed)) {
        it->task->ending = it->steps > all->quantum ? TOO_LONG : NOT_RUN;
        pglc_stop_guess(guess);
    }
}

static bool run_view(void *argument)
{
    view *it = argument;
    search *all = search_of(it);
    for (uint64_t left = all->mirrored; left; left &= left - 1)
        it->guess.windows[__builtin_ctzll(left)].room = 0;
    it->steps = it->misses = errno = 0;
    it->guess.fuel = all->poll_steps;
    it->stack_limit = (uintptr_t)__builtin_frame_address(0) - TASK_STACK_BYTES;
    if (!pglc_start_mirror(&it->mirror, it->task ? it->task->start : (pglc_image){ 0 }))
        return false;
    if (it->task)
        all->leaf(&it->guess.recursion, it->task->record, 0, 0);
    else
        all->top(&it->guess.recursion, all->root, 0, 0);
    return !errno; /* which call set it last is not known */
}

static void run_task(search *all, view *it, int64_t number)
{
    task *own = it->task = &all->tasks[number];
    own->ending = FAILED;
    if (pglc_survives(&it->attempt, run_view, it))
        own->ending = DONE;
    own->steps = steps_of(it);
    const int64_t lines = it->mirror.line_count, place = number ? atomic_fetch_add(&all->outcomes_used, lines) : 0;
    if (place + lines > MOST_PATCHES)
        own->ending = NOT_RUN;
    else
        own->outcome = pglc_take_outcome(&it->mirror, all->outcomes + place);
    const bool surprises = all->results_steer && own->record[all->result_word] != all->expected;
    if (own->ending != DONE || surprises || pglc_alters_what_it_read(own->outcome))
        for (int64_t last = all->last_useful; number < last && !atomic_compare_exchange_weak(&all->last_useful, &last, number);)
            ;
}

static void run_tasks(void *argument, int64_t worker)
{
    search *all = argument;
    for (int64_t number; (number = atomic_fetch_add(&all->claimed, 1)) <= all->last_useful;)
        run_task(all, &all->views[1 + worker], number);
}

static void move_cut(search *all, int64_t depth)
{
    all->cut = pglc_max(depth, 1);
    all->recent_tasks = all->recent_steps = 0;
}

static void end_batch(search *all, const task *refused, bool is_true)
{
    all->wrong_guesses += refused && !(is_true && refused->ending == TOO_LONG);
    all->deepenings = all->accepted > 1 ? 0 : all->deepenings;
    if (is_true && refused->ending == TOO_LONG)
        move_cut(all, refused->depth + 1 + all->deepenings++ / 4);
    else if (all->recent_tasks >= TASKS_IN_A_QUANTUM && all->recent_steps * TASKS_IN_A_QUANTUM < all->recent_tasks * all->quantum)
        move_cut(all, all->cut - 1);
    all->quantum = pglc_max(all->least_quantum, (all->first_steps + all->later_steps) / QUANTA_SO_FAR);
    all->batch_size = pglc_min(2 * all->accepted + 8 * all->team.size, MOST_TASKS);
    all->phase = CERTAIN, all->count = all->images_used = 0, all->phase_steps = steps_of(all->views);
}

/* The next task of the batch, if it is this very call. The first one always is. */
static const int64_t *accept(search *all, const int64_t *record)
{
    view *top = all->views;
    const task *next = all->accepted < all->count ? &all->tasks[all->accepted] : NULL;
    const bool is_true = next && next->ending != NOT_RUN && !memcmp(record, next->record, 8 * (size_t)all->result_word) &&
                         (!all->accepted || pglc_mirror_agrees(&top->mirror, next->outcome));
    if (is_true && next->ending == DONE) {
        if (!pglc_apply_outcome(&top->mirror, next->outcome))
            pglc_stop_guess(&top->guess);
        *(all->accepted++ ? &all->later_steps : &all->first_steps) += next->steps;
        all->recent_tasks++, all->recent_steps += next->steps;
        all->expected = next->record[all->result_word];
        return next->record;
    }
    if (next && !all->accepted && next->ending != TOO_LONG)
        pglc_stop_guess(&top->guess);
    end_batch(all, next, is_true);
    return NULL;
}

static const int64_t *collect(search *all, int64_t *record, int64_t depth)
{
    view *top = all->views;
    if (all->images_used + top->mirror.line_count > MOST_PATCHES)
        pglc_stop_guess(&top->guess);
    task *added = &all->tasks[all->count];
    memcpy(added->record, record, 8 * (size_t)all->words);
    added->depth = depth, added->ending = NOT_RUN;
    added->start = pglc_take_image(&top->mirror, all->images + all->images_used);
    all->images_used += added->start.count, all->phase = COLLECTING;
    if (++all->count >= all->batch_size || all->team.size < 2)
        pglc_stop_guess(&top->guess);
    record[all->result_word] = all->expected;
    return record;
}

static const int64_t *replay(search *all, int64_t *record, int64_t depth)
{
    const entry *next = &all->log[all->open[depth] = all->replayed++];
    if (!next->has_returned)
        return NULL;
    if (!pglc_restore_image(&all->views->mirror, next->image))
        pglc_stop_guess(&all->views->guess);
    memcpy(all->root, next->root, 8 * (size_t)all->words);
    record[all->result_word] = next->result;
    return record;
}

const int64_t *pglc_guess_call(pglc_guess *guess, int64_t *record, int64_t depth)
{
    search *all = search_of((view *)guess);
    all->last_call_steps = steps_of(all->views);
    if (all->replayed < all->logged)
        return replay(all, record, depth);
    const int64_t *found = all->phase == ACCEPTING && depth >= all->cut ? accept(all, record) : NULL;
    /* The top's own work is not shared, so a cut that few calls reach is too deep. */
    if (all->phase != ACCEPTING && all->last_call_steps - all->phase_steps > all->quantum / 4) {
        if (all->phase == COLLECTING)
            pglc_stop_guess(guess);
        move_cut(all, pglc_min(all->cut, depth) - 1);
    }
    if (all->phase != ACCEPTING && depth >= all->cut)
        return collect(all, record, depth);
    if (all->phase == COLLECTING)
        return NULL;
    if (all->logged == MOST_ENTRIES)
        pglc_stop_guess(guess);
    const pglc_image before = all->logged ? all->log[all->logged - 1].image : (pglc_image){ all->log_images, 0 };
    entry *added = &all->log[all->open[depth] = all->logged];
    added->has_returned = false, added->image = (pglc_image){ before.patches + before.count, 0 };
    all->replayed = ++all->logged;
    return found;
}

void pglc_guess_return(pglc_guess *guess, const int64_t *record, int64_t depth)
{
    search *all = search_of((view *)guess);
    entry *own = all->phase == COLLECTING ? NULL : &all->log[all->open[depth]];
    if (!own || own->has_returned)
        return;
    if (errno || own->image.patches + all->views->mirror.line_count > all->log_images + MOST_PATCHES)
        pglc_stop_guess(guess);
    own->has_returned = true, own->result = record[all->result_word];
    own->image = pglc_take_image(&all->views->mirror, own->image.patches);
    memcpy(own->root, all->root, 8 * (size_t)all->words);
    all->replayed = all->logged = all->open[depth] + 1;
}

static bool overlap(hull one, hull other) { return one.first < other.end && other.first < one.end; }

/* Whether each byte was used in one way only: through the mirrors, as a tally, or as it was before the search. */
static bool uses_are_apart(search *all)
{
    hull *hulls = all->views->hulls, merged[PGLC_MOST_CLASSES];
    memcpy(merged, hulls, sizeof merged);
    for (const view *it = all->views + 1; it <= all->views + all->team.size; it++)
        for (int class = 0; class < PGLC_MOST_CLASSES; class++)
            widen(&merged[class], it->hulls[class]);
    bool are_apart = true;
    for (int class = 0; class < PGLC_MOST_CLASSES; class++) {
        const pglc_bytes *tallies = all->views->guess.recursion.written;
        for (const pglc_bytes *each = tallies; each < tallies + PGLC_MOST_ARRAYS; each++)
            are_apart &= !overlap(merged[class], (hull){ each->first, each->first + each->count });
        for (uint64_t left = all->mirrored >> class & 1 ? 0 : all->mirrored; left; left &= left - 1)
            are_apart &= !overlap(merged[class], merged[__builtin_ctzll(left)]);
    }
    return are_apart;
}

static bool catches_faults(search *all) { return pglc_catch_faults(&all->views->attempt, sizeof(view), 1 + all->call->threads); }

static bool hires_team(search *all)
{
    pglc_stop_catching_faults(&all->views->attempt);
    all->team = pglc_hire_team(all->call, all->call->threads, TEAM_CYCLES);
    return all->team.size > 1 && pglc_stack_left() >= SPARE_STACK_BYTES && catches_faults(all);
}

/* A search that ends within its first quantum starts no thread. */
static bool run_batch(search *all)
{
    all->claimed = 0;
    all->outcomes_used = PGLC_MOST_LINES;
    all->last_useful = all->count - 1;
    if (all->count > 1)
        pglc_run_team(all->call, all->team, run_tasks, all);
    else
        run_tasks(all, 0);
    return all->team.size > 1 || all->first_steps + all->tasks->steps <= all->quantum || hires_team(all);
}

static bool reaches_the_end(search *all)
{
    while (all->wrong_guesses < PATIENCE || all->later_steps > all->first_steps / 2) {
        memcpy(all->root, all->given, 8 * (size_t)all->words);
        all->phase = ACCEPTING, all->accepted = all->replayed = all->last_call_steps = 0;
        const bool has_returned = pglc_survives(&all->views->attempt, run_view, all->views);
        if (!uses_are_apart(all))
            return false;
        if (all->phase != COLLECTING)
            return has_returned;
        if (!run_batch(all))
            return false;
    }
    return false;
}

/* One search at a time has the memory. Most of it is never touched, so it is no workspace, which gets huge pages. */
static _Atomic bool is_busy;
static search *memory;
static size_t memory_bytes;

PGLC_AT_UNLOAD static void free_memory(void)
{
    if (memory && !atomic_exchange(&is_busy, true))
        pglc_unmap(memory, memory_bytes);
}

/* This also runs if a signal handler jumps out of the search, and then after the workers have stopped. */
static void give_back(void *unused)
{
    (void)unused;
    pglc_stop_catching_faults(&memory->views->attempt);
    atomic_store(&is_busy, false);
}

static search *take_memory(int64_t threads)
{
    const size_t bytes = sizeof(search) + (size_t)(1 + threads) * sizeof(view);
    if (threads < 2 || atomic_exchange(&is_busy, true))
        return NULL;
    if (!memory)
        memory = pglc_map(memory_bytes = bytes);
    if (memory && bytes <= memory_bytes)
        return memset(memory, 0, offsetof(search, tasks));
    atomic_store(&is_busy, false);
    return NULL;
}

int32_t pglc_speculate(pglc_call *call, pglc_recursion *recursion, pglc_runner top, pglc_runner leaf, int64_t *record,
                       int64_t words, int64_t result_word, uint64_t mirrored, int32_t results_steer)
{
    search *all = take_memory(call->threads);
    if (!all)
        return 0;
    all->call = call, all->top = top, all->leaf = leaf, all->given = record, all->words = words;
    all->result_word = result_word, all->mirrored = mirrored, all->results_steer = results_steer;
    all->quantum = all->least_quantum = pglc_state_of(call)->settings.device == PGLC_DEVICE_CPU ? FORCED_QUANTUM : LEAST_QUANTUM;
    all->poll_steps = pglc_min(all->quantum / 4, STEPS_IN_A_POLL);
    all->team.size = all->cut = all->batch_size = 1;
    for (view *it = all->views; it <= all->views + call->threads; it++) {
        memset(it, 0, offsetof(view, mirror.lines));
        memcpy(it->guess.recursion.written, recursion->written, sizeof recursion->written);
        it->guess.recursion.state = all;
    }
    struct _pthread_cleanup_buffer cleanup;
    _pthread_cleanup_push(&cleanup, give_back, NULL);
    const bool has_started = pglc_main_stack_left() >= SPARE_STACK_BYTES ? catches_faults(all) : hires_team(all);
    const bool has_ended = has_started && reaches_the_end(all);
    if (has_ended) {
        pglc_flush_mirror(&all->views->mirror);
        memcpy(record, all->root, 8 * (size_t)words);
    }
    pglc_end_call(call);
    pglc_state_of(call)->has_pool = false;
    _pthread_cleanup_pop(&cleanup, 1);
    return has_ended;
}
