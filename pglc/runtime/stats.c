#include "stats.h"
#include "stats_file.h"
#include "system.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

enum {
    NAME_BYTES = 1024,
    LINE_BYTES = NAME_BYTES + 512,
    /* Reading the clock would slow brief calls down, so after many in a row only a sample is timed. */
    BRIEF_CYCLES = 1 << 17,
    BRIEF_NS = 10000,
    BRIEF_CALLS_ALL_TIMED = 1000,
    AREA_BITS = 16, /* of a stack address, which the host drops to pick a counter */
};

/* A forced device is being measured, and its calls have no modelled cycles. */
static pglc_history *history_if_brief(pglc_region *region, int64_t cycles)
{
    return cycles < BRIEF_CYCLES && pglc_get_settings().device == PGLC_DEVICE_ANY ? pglc_history_of(region) : NULL;
}

static bool host_could_count(const pglc_region *region, int64_t cycles)
{
    return region->flags & PGLC_REGION_COUNTS &&
           cycles < pglc_max(PGLC_MINIMUM_CYCLES, __atomic_load_n(&region->settled_cycles, __ATOMIC_RELAXED));
}

static pglc_counters *counters_of(pglc_history *history)
{
    pglc_counters *existing = atomic_load(&history->counters), *fresh;
    if (existing || !(fresh = pglc_map(sizeof *fresh)))
        return existing;
    return atomic_compare_exchange_strong(&history->counters, &existing, fresh) ? fresh : existing;
}

/* The calls that the host has counted and not offered since this was last asked. */
static int64_t take_count(int64_t *counter)
{
    int64_t counted = __atomic_exchange_n(counter, 0, __ATOMIC_RELAXED);
    return counted - counted / PGLC_SAMPLING_PERIOD;
}

static int64_t take_counts(pglc_history *history)
{
    pglc_counters *counters = atomic_load(&history->counters);
    int64_t calls = 0;
    for (int i = 0; counters && i < PGLC_COUNTERS; i++)
        calls += take_count(counters->each[i]);
    return calls;
}

/* The host also offers calls that only look large, and those stand for no others. Its frame is in the same
 * area of the stack as this one, or in the next. */
static bool take_hosts_sample(pglc_history *history)
{
    pglc_counters *counters = atomic_load(&history->counters);
    const uintptr_t first = (uintptr_t)__builtin_frame_address(0) >> AREA_BITS;
    for (uintptr_t area = first; counters && area <= first + 1; area++) {
        int64_t *counter = counters->each[area % PGLC_COUNTERS];
        if (__atomic_load_n(counter, __ATOMIC_RELAXED) >= PGLC_SAMPLING_PERIOD) {
            atomic_fetch_add(&history->tallies[PGLC_DEVICE_ORIGINAL].calls, take_count(counter));
            return true;
        }
    }
    return false;
}

int64_t pglc_stats_weight(pglc_region *region, int64_t cycles)
{
    pglc_history *history = history_if_brief(region, cycles);
    if (!history)
        return 1;
    if (take_hosts_sample(history))
        return PGLC_SAMPLING_PERIOD;
    int64_t calls = atomic_load_explicit(&history->brief_calls, memory_order_relaxed) + 1;
    atomic_store_explicit(&history->brief_calls, calls, memory_order_relaxed);
    if (calls <= BRIEF_CALLS_ALL_TIMED)
        return 1;
    if (host_could_count(region, cycles) && !__atomic_load_n(&region->counters, __ATOMIC_RELAXED))
        __atomic_store_n(&region->counters, counters_of(history), __ATOMIC_RELAXED);
    return calls % PGLC_SAMPLING_PERIOD ? 0 : PGLC_SAMPLING_PERIOD;
}

int64_t pglc_weighted_ns(pglc_region *region, int64_t cycles, int64_t weight, int64_t ns)
{
    pglc_history *history = ns >= BRIEF_NS ? history_if_brief(region, cycles) : NULL;
    if (!history)
        return weight * ns;
    atomic_store_explicit(&history->brief_calls, 0, memory_order_relaxed);
    if (region->flags & PGLC_REGION_COUNTS)
        __atomic_store_n(&region->counters, NULL, __ATOMIC_RELAXED);
    return ns;
}

void pglc_count_calls(pglc_region *region, enum pglc_device device, int64_t calls, int64_t ns, int64_t threads)
{
    pglc_history *history = pglc_history_of(region);
    if (!history)
        return;
    pglc_tally *tally = &history->tallies[device];
    atomic_fetch_add(&tally->calls, calls);
    if (ns)
        atomic_fetch_add(&tally->ns, ns);
    int64_t most = atomic_load(&tally->most_threads);
    while (most < threads && !atomic_compare_exchange_weak(&tally->most_threads, &most, threads))
        continue;
}

void pglc_count_check(pglc_region *region, enum pglc_check result)
{
    pglc_history *history = pglc_history_of(region);
    if (history)
        atomic_fetch_add(&history->checks[result], 1);
}

/* The original loop's line tells of them, even if it has counted no calls. */
static bool has_failed_checks(const pglc_history *history, int device)
{
    return device == PGLC_DEVICE_ORIGINAL && (atomic_load(&history->checks[PGLC_FAILED]) || atomic_load(&history->checks[PGLC_STOPPED]));
}

static void escape_json(const char *text, char escaped[NAME_BYTES])
{
    char *out = escaped;
    for (; *text && out < escaped + NAME_BYTES - sizeof "\\u0000"; text++) {
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ')
            out += snprintf(out, sizeof "\\u0000", "\\u%04x", (unsigned char)*text);
        else
            *out++ = *text;
    }
    *out = '\0';
}

/* A loop in a header or an inlined function has several regions. Their counts go on one line. */
static long write_line(long descriptor, pglc_history *first, int device, const char *writer)
{
    const pglc_region *region = first->region;
    long long calls = 0, ns = 0, threads = 1, cycles = 0, checks[PGLC_CHECK_RESULTS] = { 0 };
    for (pglc_history *copy = first; copy; copy = copy->next)
        if (copy->region->line == region->line && !strcmp(copy->region->function, region->function)) {
            calls += atomic_exchange(&copy->tallies[device].calls, 0);
            ns += atomic_load(&copy->tallies[device].ns);
            cycles += atomic_load(&copy->tallies[device].cycles);
            threads = pglc_max(threads, atomic_load(&copy->tallies[device].most_threads));
            for (int result = 0; device == PGLC_DEVICE_ORIGINAL && result < PGLC_CHECK_RESULTS; result++)
                checks[result] += atomic_exchange(&copy->checks[result], 0);
        }
    char name[NAME_BYTES], line[LINE_BYTES], more[112] = "";
    if (device == PGLC_DEVICE_CGRA)
        snprintf(more, sizeof more, "\"cycles\": %lld, ", cycles);
    if (checks[PGLC_FAILED] || checks[PGLC_STOPPED])
        snprintf(more, sizeof more, "\"passed\": %lld, \"failed\": %lld, \"stopped\": %lld, ", checks[PGLC_PASSED],
                 checks[PGLC_FAILED], checks[PGLC_STOPPED]);
    escape_json(region->function, name);
    enum pglc_isa isa = device == PGLC_DEVICE_CPU ? pglc_region_isa(region, pglc_get_settings()) : PGLC_ISA_PLAIN;
    /* Not %f, whose decimal point follows the program's locale. */
    snprintf(line, sizeof line,
             "{\"function\": \"%s\", \"line\": %lld, \"device\": \"%s\", \"calls\": %lld, \"seconds\": %lld.%09lld, "
             "\"threads\": %lld, \"isa\": \"%s\", %s%s}\n",
             name, (long long)region->line, pglc_device_names[device], calls, ns / 1000000000, ns % 1000000000, threads,
             pglc_isa_names[isa], more, writer);
    return pglc_write_text(descriptor, line);
}

static void forget_parents_calls(void)
{
    for (pglc_history *history = pglc_all_histories(); history; history = history->next) {
        take_counts(history);
        memset(history->tallies, 0, sizeof history->tallies);
        memset(history->checks, 0, sizeof history->checks);
    }
}

PGLC_AT_LOAD static void watch_forks(void)
{
    if (pglc_stats_variable())
        pthread_atfork(NULL, NULL, forget_parents_calls);
}

PGLC_AT_UNLOAD static void write_stats(void)
{
    const char *name = pglc_stats_variable();
    if (!name)
        return;
    int saved_errno = errno;
    char writer[PGLC_WRITER_BYTES];
    pglc_describe_writer(writer);
    for (pglc_history *history = pglc_all_histories(); history; history = history->next)
        atomic_fetch_add(&history->tallies[PGLC_DEVICE_ORIGINAL].calls, take_counts(history));
    long descriptor = pglc_open_stats(name), error = pglc_min(descriptor, 0);
    for (pglc_history *history = pglc_all_histories(); history && !error; history = history->next)
        for (int device = 0; device < PGLC_DEVICE_COUNT && !error; device++)
            if (atomic_load(&history->tallies[device].calls) || has_failed_checks(history, device))
                error = write_line(descriptor, history, device, writer);
    if (descriptor >= 0)
        pglc_syscall(SYS_close, descriptor, 0, 0, 0);
    if (error)
        pglc_warn("cannot write PGLC_STATS=%.300s: %s", name, strerror((int)-error));
    errno = saved_errno;
}
