/* A search is cut at the first depth that has enough calls for the threads. */
#include "recursion.h"
#include "system.h"
#include "team.h"

enum {
    MOST_TASKS = 1 << 14,
    TASKS_EACH = 64,
    MOST_DEPTH = 48,
    DEEPENING_NS = 200000, /* beyond which the levels above the cut are real work, and that is done twice */
    ALONE_NS = 100000,     /* a search that ends within this starts no thread */
    CYCLES_PER_NS = 3,
};

typedef struct search {
    pglc_recursion *recursion;
    pglc_runner leaf;
    int64_t *records, words, count, first;
    int64_t depth, deadline_ns;
    bool is_combining, is_cut_short;
} search;

const int64_t *pglc_defer(pglc_recursion *recursion, const int64_t *record, int64_t depth)
{
    search *it = recursion->state;
    it->is_cut_short |= it->count == MOST_TASKS || (it->deadline_ns && pglc_now_ns() > it->deadline_ns);
    if (it->is_cut_short)
        return record;
    if (depth < it->depth)
        return NULL;
    int64_t *own = it->records + it->count++ * it->words;
    return it->is_combining ? own : memcpy(own, record, 8 * (size_t)it->words);
}

/* On a copy, since neighbouring records share cache lines. */
static void run_leaves(void *argument, int64_t begin, int64_t end, int64_t worker)
{
    const search *it = argument;
    (void)worker;
    errno = 0;
    for (int64_t i = it->first + begin, own[PGLC_MOST_RECORD_WORDS]; i < it->first + end && !pglc_has_failed(it->recursion); i++) {
        memcpy(own, it->records + i * it->words, 8 * (size_t)it->words);
        pglc_run_call(it->recursion, it->leaf, own, 0, 0);
        memcpy(it->records + i * it->words, own, 8 * (size_t)it->words);
    }
}

static bool run_top(search *it, pglc_runner top, int64_t *own, const int64_t *record, int64_t depth, int64_t deadline_ns)
{
    memcpy(own, record, 8 * (size_t)it->words);
    it->depth = depth, it->deadline_ns = deadline_ns, it->count = 0, it->is_cut_short = false;
    errno = 0;
    pglc_run_call(it->recursion, top, own, 0, 0);
    return !it->is_cut_short;
}

static void run_all_leaves(pglc_call *call, search *it, bool is_forced)
{
    int64_t started_ns = pglc_now_ns(), spent_ns = 0;
    for (; !is_forced && it->first < it->count && (spent_ns = pglc_now_ns() - started_ns) < ALONE_NS; it->first++)
        run_leaves(it, 0, 1, 0);
    int64_t left = it->count - it->first, cycles = spent_ns * CYCLES_PER_NS / pglc_max(it->first, 1) * left;
    pglc_parallel(call, run_leaves, it, left, (double)cycles);
}

int32_t pglc_explore(pglc_call *call, pglc_recursion *recursion, pglc_runner top, pglc_runner leaf, int64_t *record,
                     int64_t words)
{
    const bool is_forced = pglc_state_of(call)->settings.device == PGLC_DEVICE_CPU;
    search it = { recursion, leaf, .words = words };
    if (call->threads < 2 || !(it.records = pglc_workspace(call, 8 * words * MOST_TASKS)))
        return 0;
    recursion->state = &it;
    int64_t own[PGLC_MOST_RECORD_WORDS], depth = 1, deadline_ns = is_forced ? 0 : pglc_now_ns() + DEEPENING_NS;
    if (!run_top(&it, top, own, record, depth, 0))
        return 0;
    while (it.count && it.count < call->threads * TASKS_EACH && depth < MOST_DEPTH && !pglc_has_failed(recursion))
        if (!run_top(&it, top, own, record, ++depth, deadline_ns)) {
            run_top(&it, top, own, record, --depth, 0);
            break;
        }
    if (it.count) {
        run_all_leaves(call, &it, is_forced);
        it.is_combining = true;
        run_top(&it, top, own, record, depth, 0);
    }
    if (!pglc_has_failed(recursion))
        memcpy(record, own, 8 * (size_t)words);
    return !pglc_has_failed(recursion);
}
