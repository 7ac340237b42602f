#include "stack.h"
#include "system.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <time.h>

enum { LEAST_BYTES = 8 << 20, REMEMBERED_STACKS = 64 };

/* The stack lies within [low, high). Both are 0 if it is unknown. */
typedef struct extent {
    uintptr_t low, high;
} extent;

static bool holds(extent stack, uintptr_t address) { return stack.low <= address && address < stack.high; }

/* The program may raise its limit at any time. The kernel puts the program's name at the very top. */
static extent main_stack(void)
{
    uint64_t limits[2] = { 0 };
    uintptr_t top = getauxval(AT_EXECFN);
    pglc_syscall(SYS_prlimit64, 0, RLIMIT_STACK, 0, (long)limits);
    return (extent){ limits[0] < top ? top - limits[0] : 0, top };
}

/* pthread_getattr_np calls malloc, and knows nothing of a coroutine's stack. */
static extent mapping_around(uintptr_t address)
{
    pglc_text maps = pglc_read_file("/proc/thread-self/maps");
    extent found = { 0 };
    for (char *line = maps.text; line && !holds(found, address); line = strchr(line + 1, '\n')) {
        found.low = strtoul(line, &line, 16);
        if (*line != '-')
            break;
        found.high = strtoul(line + 1, &line, 16);
    }
    pglc_free_text(maps);
    return holds(found, address) ? found : (extent){ 0 };
}

static extent other_stack(uintptr_t here)
{
    static struct {
        clockid_t thread; /* unlike a pthread_t, it is not reused at once, and it takes no system call */
        extent stack;
    } known[REMEMBERED_STACKS];
    static size_t lookups;
    clockid_t thread = 0;
    pthread_getcpuclockid(pthread_self(), &thread);
    for (size_t i = 0; i < REMEMBERED_STACKS; i++)
        if (known[i].thread == thread && holds(known[i].stack, here))
            return known[i].stack;
    size_t oldest = lookups++ % REMEMBERED_STACKS;
    known[oldest].thread = thread;
    return known[oldest].stack = mapping_around(here);
}

static size_t memory_bytes(void)
{
    static size_t bytes;
    struct sysinfo machine = { 0 };
    if (!bytes && pglc_syscall(SYS_sysinfo, (long)&machine, 0, 0, 0) == 0)
        bytes = (machine.totalram + machine.totalswap) * machine.mem_unit;
    return bytes ? bytes : SIZE_MAX / 2;
}

/* longjmp runs no cleanup that lies below its own frame, so from there it would leave the workers running. */
static bool handlers_run_above(uintptr_t here, extent stack)
{
    stack_t alternate = { .ss_flags = SS_DISABLE };
    pglc_syscall(SYS_sigaltstack, 0, (long)&alternate, 0, 0);
    return !(alternate.ss_flags & SS_DISABLE) && holds((extent){ here, stack.high }, (uintptr_t)alternate.ss_sp);
}

static extent first; /* the main thread's, when it was last asked for */

static extent stack_around(uintptr_t here) { return holds(first, here) ? first : other_stack(here); }

size_t pglc_stack_left(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    extent stack = stack_around(here);
    return holds(stack, here) ? here - stack.low : 0;
}

size_t pglc_main_stack_left(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    extent stack = main_stack();
    return stack.low && holds(stack, here) ? here - stack.low : 0;
}

size_t pglc_stack_for_workers(bool asks_kernel)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (asks_kernel)
        first = main_stack();
    extent stack = stack_around(here);
    if (!holds(stack, here) || (asks_kernel && handlers_run_above(here, stack)))
        return 0;
    /* Powers of two, so that the workers are seldom replaced for a caller with a little more. */
    size_t bytes = LEAST_BYTES;
    while (bytes < here - stack.low && bytes < memory_bytes())
        bytes *= 2;
    return bytes;
}
