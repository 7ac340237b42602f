/* A worker can use as much stack as its caller. Run with PGLC_DEVICE=cpu and PGLC_THREADS=3. */
#include "harness.h"

#include <sys/resource.h>
#include <ucontext.h>

enum { MB = 1 << 20 };

static size_t depth_bytes;
/* The C library puts this at the top of each thread's stack. */
static _Thread_local volatile char ballast[6 * MB];

static void descend(pglc_call *call, int64_t worker)
{
    volatile char frame[depth_bytes];
    for (size_t at = depth_bytes; at >= MB / 4; at -= MB / 4)
        frame[at - 1] = ballast[at % sizeof ballast];
    CHECK(frame[depth_bytes - 1] == 0);
}

static void *descend_everywhere(void *megabytes)
{
    depth_bytes = (size_t)megabytes * MB;
    on_every_thread(descend, 0);
    return NULL;
}

static void limit_stack(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = bytes;
    if (setrlimit(RLIMIT_STACK, &limit) != 0)
        exit(SKIPPED);
}

static void limit_raised_between_regions(void)
{
    limit_stack(8 * MB);
    descend_everywhere((void *)7);
    linger();
    limit_stack(64 * MB);
    descend_everywhere((void *)60);
}

static void no_limit(void)
{
    limit_stack(RLIM_INFINITY);
    descend_everywhere((void *)100);
}

static void threads_with_ever_larger_stacks(void)
{
    for (size_t megabytes = 2; megabytes < 200; megabytes *= 3) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, (megabytes + 1) * MB + sizeof ballast);
        linger();
        CHECK(!pthread_create(&thread, &attributes, descend_everywhere, (void *)megabytes) && !pthread_join(thread, NULL));
    }
}

static void descend_in_coroutine(void) { descend_everywhere((void *)40); }

static void coroutine(void)
{
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){ malloc(41 * MB), 0, 41 * MB };
    inner.uc_link = &outer;
    makecontext(&inner, descend_in_coroutine, 0);
    linger();
    CHECK(!swapcontext(&outer, &inner) && depth_bytes);
}

static void no_room_for_such_stacks(void)
{
    linger();
    limit_stack(1024 * MB);
    CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){ 512 * MB, 512 * MB }));
    CHECK(threads_in_a_sweep() == 1);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        SCENARIO(limit_raised_between_regions),
        SCENARIO(no_limit),
        SCENARIO(threads_with_ever_larger_stacks),
        SCENARIO(coroutine),
        SCENARIO(no_room_for_such_stacks),
    };
    return run_scenario(scenarios, LENGTH(scenarios), argv[1]);
}
