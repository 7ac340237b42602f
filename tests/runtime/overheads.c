/* Prints the runtime's overheads, for docs/benchmarking.md. No test runs it, since it measures time. */
#include "harness.h"

#include <time.h>

enum { BATCHES = 2001, CALLS = 2000 };

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static void report(const char *name, pglc_version version, int calls)
{
    static double ns[BATCHES];
    pglc_region *region = malloc(sizeof *region);
    *region = (pglc_region){ PGLC_ABI_VERSION, PGLC_REGION_PINNED, name, 1, NULL, frame_cycles, 2, { version }, 0 };
    pglc_call call;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now_ns(), cycles = 5000;
        for (int i = 0; i < calls; i++)
            pglc_enter(region, &cycles, &call);
        ns[batch] = (now_ns() - start) / calls;
    }
    qsort(ns, BATCHES, sizeof *ns, by_value);
    printf("%s: fastest tenth %.0f ns, median %.0f ns\n", name, ns[BATCHES / 10], ns[BATCHES / 2]);
}

static int32_t empty(void *frame, pglc_call *call) { return 1; }

/* Each task waits for the others, so the time includes every worker's arrival. */
typedef struct muster {
    _Atomic int64_t arrived;
    int64_t count;
} muster;

static void wait_for_all(void *context, int64_t begin, int64_t end, int64_t worker)
{
    muster *all = context;
    int polls = 0;
    for (all->arrived++; all->arrived < all->count;)
        if (++polls % 10000 == 0)
            sched_yield();
}

static int32_t launch(void *frame, pglc_call *call)
{
    pglc_parallel(call, wait_for_all, &(muster){ 0, call->threads }, call->threads, 1e5);
    return 1;
}

int main(void)
{
    if (getenv("PGLC_DEVICE"))
        report("launch and join, every thread taking part", launch, 1);
    else
        report("pglc_enter", empty, CALLS);
}
