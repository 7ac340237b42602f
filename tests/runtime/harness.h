/* Hand-written regions for testing the runtime. A harness runs the scenario that argv[1] names. */
#define _GNU_SOURCE
#include "pglc_rt.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), _exit(1)))
enum { SKIPPED = 77 };

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Every frame starts with its modelled cycles. */
static inline double frame_cycles(void *frame) { return *(double *)frame; }

#define REGION(name, version, region_flags) \
    pglc_region name = { PGLC_ABI_VERSION, region_flags, #version, 7, NULL, frame_cycles, 2.0, { version }, 0 }

static inline int enter(pglc_region *region, void *frame)
{
    pglc_call call;
    memset(&call, 0xa5, sizeof call);
    int outcome = pglc_enter(region, frame, &call);
    if (outcome == PGLC_RUN_ORIGINAL_TIMED)
        pglc_leave(region, &call);
    return outcome == PGLC_DONE;
}

/* A region that counts its visits to each element. */
typedef struct sweep {
    double cycles;
    int64_t count;
    int *visits;
    int64_t threads;
} sweep;

static inline void visit(void *context, int64_t begin, int64_t end, int64_t worker)
{
    sweep *frame = context;
    CHECK(0 <= begin && begin < end && end <= frame->count && 0 <= worker && worker < frame->threads);
    while (begin < end)
        frame->visits[begin++]++;
}

static inline int32_t sweep_version(void *context, pglc_call *call)
{
    sweep *frame = context;
    frame->threads = call->threads;
    pglc_parallel(call, visit, frame, frame->count, frame->cycles);
    return 1;
}

static inline void checked_sweep(int *visits, int64_t count, double cycles)
{
    static REGION(region, sweep_version, 0);
    sweep frame = { cycles, count, visits, 1 };
    for (int64_t i = 0; i < count; i++)
        visits[i] = 0;
    if (!enter(&region, &frame) && count > 0)
        visit(&frame, 0, count, 0);
    for (int64_t i = 0; i < count; i++)
        CHECK(visits[i] == 1);
}

/* A region that cannot end until `count` different threads have each called `action` once. */
typedef struct meeting {
    double cycles;
    int64_t count;
    void (*action)(pglc_call *call, int64_t worker);
    pglc_call *call;
    _Atomic int64_t arrived;
} meeting;

static inline void attend(void *context, int64_t begin, int64_t end, int64_t worker)
{
    meeting *frame = context;
    CHECK(end == begin + 1);
    if (frame->action)
        frame->action(frame->call, worker);
    for (frame->arrived++; frame->arrived < frame->count;)
        usleep(50);
}

static inline int32_t meeting_version(void *context, pglc_call *call)
{
    meeting *frame = context;
    frame->call = call;
    frame->count = call->threads;
    pglc_parallel(call, attend, frame, frame->count, frame->cycles);
    return 1;
}

static inline void on_every_thread(void (*action)(pglc_call *, int64_t), int flags)
{
    static REGION(plain, meeting_version, 0);
    static REGION(with_errno, meeting_version, PGLC_REGION_SETS_ERRNO);
    meeting frame = { .cycles = 1e9, .action = action };
    CHECK(enter(flags ? &with_errno : &plain, &frame));
}

static inline int live_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static inline void await_threads(int count)
{
    for (int tries = 0; live_threads() != count; tries++, usleep(1000))
        CHECK(tries < 20000);
}

static inline void meet(void) { on_every_thread(NULL, 0); }

/* Workers stay once regions come quickly. */
static inline void linger(void)
{
    int visits[64];
    for (int tries = 0; live_threads() == 1; tries++) {
        CHECK(tries < 20000);
        checked_sweep(visits, 64, 1e7);
    }
}

static int counted_threads;

static inline void count_threads(pglc_call *call, int64_t worker)
{
    if (worker == 0)
        counted_threads = live_threads();
}

static inline int threads_in_a_region(void)
{
    on_every_thread(count_threads, 0);
    return counted_threads;
}

static inline int32_t counting_version(void *context, pglc_call *call)
{
    sweep_version(context, call);
    return counted_threads = live_threads();
}

/* The process's threads at the end of a sweep, which unlike a meeting needs no workers. */
static inline int threads_in_a_sweep(void)
{
    static REGION(region, counting_version, 0);
    int visits[64] = { 0 };
    CHECK(enter(&region, &(sweep){ 1e7, 64, visits, 1 }) && visits[0] == 1 && visits[63] == 1);
    return counted_threads;
}

static inline void in_child(void (*body)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        body();
        exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static inline void *load_and_run(const char *path, int scope)
{
    void *library = dlopen(path, RTLD_NOW | scope);
    CHECK(library);
    ((void (*)(void))dlsym(library, "run"))();
    return library;
}

extern const void *pglc_shared_pool_v2;

static inline const void *pool_of(void *library) { return ((const void *(*)(void))dlsym(library, "pool"))(); }

typedef struct scenario {
    const char *name;
    void (*run)(void);
} scenario;

#define SCENARIO(function) { #function, function }

static inline int run_scenario(const scenario *scenarios, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(scenarios[i].name, name)) {
            scenarios[i].run();
            return 0;
        }
    return 2;
}
