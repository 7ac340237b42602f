#include "settings.h"
#include "machine.h"
#include "system.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>

const char *const pglc_isa_names[PGLC_ISA_COUNT] = { "plain", "avx2", "avx512" };
const char *const pglc_device_names[PGLC_DEVICE_COUNT] = { "original", "cpu", "cuda", "opencl", "cgra" };
static const char *const absent_devices[] = { "cuda", "opencl", "cgra" };
static const char blanks[] = " \t\r\n";

int32_t pglc_enter_always = 1;

/* Defined by each object that has a GPU version. */
PGLC_HIDDEN extern const char pglc_has_gpu_versions __attribute__((weak));
/* Likewise for a CGRA version. */
PGLC_HIDDEN extern const char pglc_has_cgra __attribute__((weak));

/* A variable without its leading blanks, or null if that leaves nothing. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    if (value)
        value += strspn(value, blanks);
    return value && *value ? value : NULL;
}

static bool is_blank(const char *text) { return !text[strspn(text, blanks)]; }

/* Not strncasecmp, which follows the program's locale. */
static bool spells(const char *value, const char *name)
{
    for (; *name; name++, value++)
        if (*value != *name && !(*value >= 'A' && *value <= 'Z' && *value - 'A' + 'a' == *name))
            return false;
    return is_blank(value);
}

static int find_name(const char *value, const char *const *names, int count)
{
    while (count-- > 0 && !spells(value, names[count]))
        continue;
    return count;
}

/* 0 if the text is not a thread count. OpenMP lists one for each level of nesting. */
static int thread_count(const char *value, bool is_list)
{
    char *rest;
    long count = strtol(value, &rest, 10);
    bool ends = is_blank(rest) || (is_list && *rest == ',');
    return ends && count >= 1 && count <= PGLC_MAX_THREADS ? (int)count : 0;
}

static int read_threads(int cpus, bool warn)
{
    const char *openmp = variable("OMP_NUM_THREADS"), *value = variable("PGLC_THREADS");
    int fallback = openmp && thread_count(openmp, true) ? thread_count(openmp, true) : cpus;
    int count = value ? thread_count(value, false) : fallback;
    if (!count && warn)
        pglc_warn("PGLC_THREADS=%.40s is not a whole number from 1 to %d; using %d", value, PGLC_MAX_THREADS, fallback);
    return count ? count : fallback;
}

static int read_device(bool warn)
{
    const char *value = variable("PGLC_DEVICE");
    int device = value ? find_name(value, pglc_device_names, PGLC_DEVICE_COUNT) : PGLC_DEVICE_ANY;
    bool is_gpu = device == PGLC_DEVICE_CUDA || device == PGLC_DEVICE_OPENCL;
    if (device >= 0 && (!is_gpu || &pglc_has_gpu_versions) && (device != PGLC_DEVICE_CGRA || &pglc_has_cgra))
        return device;
    int absent = find_name(value, absent_devices, sizeof absent_devices / sizeof *absent_devices);
    if (warn && absent >= 0)
        pglc_warn("PGLC_DEVICE=%s is not used: this program has no version for it; choosing as by default",
                  absent_devices[absent]);
    else if (warn)
        pglc_warn("PGLC_DEVICE=%.40s is not original, cpu, cuda, opencl or cgra; choosing as by default", value);
    return PGLC_DEVICE_ANY;
}

static int read_isa(int widest, bool warn)
{
    const char *value = variable("PGLC_ISA");
    int cap = value ? find_name(value, pglc_isa_names, PGLC_ISA_COUNT) : widest;
    if (cap < 0 && warn)
        pglc_warn("PGLC_ISA=%.40s is not plain, avx2 or avx512; using %s", value, pglc_isa_names[widest]);
    return cap < 0 || cap > widest ? widest : cap;
}

static pglc_settings read_settings(int cpus, int widest_isa, bool warn)
{
    return (pglc_settings){
        .threads = (uint16_t)read_threads(cpus, warn),
        .cpus = (uint16_t)cpus,
        .isa = (uint8_t)read_isa(widest_isa, warn),
        .device = (uint8_t)read_device(warn),
        .stats = pglc_stats_variable() != NULL,
        .known = true,
    };
}

const char *pglc_stats_variable(void)
{
    /* A set-user-ID program must not write where its caller says. */
    const char *path = getenv("PGLC_STATS");
    return path && *path && !getauxval(AT_SECURE) ? path : NULL;
}

typedef union {
    pglc_settings settings;
    uint64_t word;
} packed_settings;
_Static_assert(sizeof(pglc_settings) == sizeof(uint64_t), "the settings fill one word");

static _Atomic uint64_t published;

/* Threads that race here all read the same values, and the winner alone reports the bad ones. */
static __attribute__((noinline)) pglc_settings publish_settings(void)
{
    int saved_errno = errno;
    int cpus = pglc_machine_cpus(), widest_isa = pglc_machine_isa();
    packed_settings mine = { read_settings(cpus, widest_isa, false) }, theirs = { .word = 0 };
    if (atomic_compare_exchange_strong(&published, &theirs.word, mine.word)) {
        read_settings(cpus, widest_isa, true);
        if (!mine.settings.stats && (mine.settings.device == PGLC_DEVICE_ANY || mine.settings.device == PGLC_DEVICE_ORIGINAL))
            __atomic_store_n(&pglc_enter_always, 0, __ATOMIC_RELAXED);
    } else {
        mine = theirs;
    }
    errno = saved_errno;
    return mine.settings;
}

/* Only a program that uses OpenMP has these, and only LLVM's library has the second. */
extern int omp_in_parallel(void) __attribute__((weak));
extern int32_t __kmpc_global_num_threads(void *location) __attribute__((weak));

/* Any other question would start LLVM's library, which then reads the environment before the program may have set it. */
static bool is_in_openmp_team(void)
{
    if (!omp_in_parallel || (__kmpc_global_num_threads && __kmpc_global_num_threads(NULL) < 2))
        return false;
    int saved_errno = errno;
    bool is_active = omp_in_parallel();
    errno = saved_errno;
    return is_active;
}

pglc_settings pglc_get_settings(void)
{
    packed_settings current = { .word = atomic_load_explicit(&published, memory_order_relaxed) };
    pglc_settings settings = current.settings.known ? current.settings : publish_settings();
    if (is_in_openmp_team()) /* whose other members have the other CPUs */
        settings.threads = 1;
    return settings;
}
