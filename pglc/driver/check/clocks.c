/* Clocks that tell the same times in every run. Each reading is one to three seconds after the last, so that any
 * line that shows a time or a duration changes. They are hidden, so drivers and other libraries keep real time. */
#define _GNU_SOURCE
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#define STAND_IN(type, name, ...)                                                                                      \
    __attribute__((weak, visibility("hidden"))) type stand_in_##name(__VA_ARGS__) __asm__(#name);                      \
    type stand_in_##name(__VA_ARGS__)

static const int64_t SECOND = 1000000000;

static int64_t elapsed_ns(void)
{
    static int64_t readings;
    int64_t reading = __atomic_add_fetch(&readings, 1, __ATOMIC_RELAXED);
    return reading * 2 * SECOND + (int64_t)((uint64_t)reading * reading * 618033989 % SECOND);
}

static int64_t now_ns(void) { return EPOCH * SECOND + elapsed_ns(); }
static struct timespec as_timespec(int64_t ns) { return (struct timespec){ ns / SECOND, ns % SECOND }; }
static struct timeval as_timeval(int64_t ns) { return (struct timeval){ ns / SECOND, ns % SECOND / 1000 }; }

STAND_IN(int, clock_gettime, clockid_t clock, struct timespec *now)
{
    *now = as_timespec(clock == CLOCK_REALTIME ? now_ns() : elapsed_ns());
    return 0;
}

STAND_IN(int, timespec_get, struct timespec *now, int base)
{
    *now = as_timespec(now_ns());
    return base;
}

STAND_IN(int, gettimeofday, struct timeval *now, void *zone)
{
    if (now)
        *now = as_timeval(now_ns());
    return zone ? (int)syscall(SYS_gettimeofday, NULL, zone) : 0;
}

STAND_IN(time_t, time, time_t *copy)
{
    time_t now = now_ns() / SECOND;
    return copy ? *copy = now : now;
}

STAND_IN(clock_t, times, struct tms *used)
{
    clock_t ticks = elapsed_ns() / (SECOND / sysconf(_SC_CLK_TCK));
    if (used)
        *used = (struct tms){ .tms_utime = ticks };
    return ticks;
}

STAND_IN(int, getrusage, int who, struct rusage *used)
{
    (void)who;
    *used = (struct rusage){ .ru_utime = as_timeval(elapsed_ns()), .ru_maxrss = 1 };
    return 0;
}

STAND_IN(clock_t, clock, void) { return elapsed_ns() / (SECOND / CLOCKS_PER_SEC); }
STAND_IN(double, omp_get_wtime, void) { return (double)elapsed_ns() / SECOND; }
STAND_IN(double, MPI_Wtime, void) { return (double)elapsed_ns() / SECOND; }
STAND_IN(int64_t, _ZNSt6chrono3_V212steady_clock3nowEv, void) { return elapsed_ns(); }
STAND_IN(int64_t, _ZNSt6chrono3_V212system_clock3nowEv, void) { return now_ns(); }

/* The runtime's own clock stays real. Its definition there is weak. */
int64_t pglc_now_ns(void)
{
    struct timespec now = { 0 };
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}
