#include "machine.h"
#include "system.h"

#include <sched.h>
#include <stdlib.h>

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned value, unsigned bits) { return (value & bits) == bits; }

enum pglc_isa pglc_machine_isa(void)
{
    const unsigned v3_basic = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B | bit_AVX |
                              bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE;
    const unsigned v4 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
    const unsigned ymm_state = 0x06, zmm_state = 0xe6;
    unsigned a, b, c, d, structured, saved_state;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, v3_basic))
        return PGLC_ISA_PLAIN;
    if (!__get_cpuid(0x80000001, &a, &b, &c, &d) || !has_all(c, bit_LAHF_LM | bit_LZCNT))
        return PGLC_ISA_PLAIN;
    if (!__get_cpuid_count(7, 0, &a, &structured, &c, &d) || !has_all(structured, bit_AVX2 | bit_BMI | bit_BMI2))
        return PGLC_ISA_PLAIN;
    __asm__ volatile("xgetbv" : "=a"(saved_state), "=d"(d) : "c"(0));
    if (!has_all(saved_state, ymm_state))
        return PGLC_ISA_PLAIN;
    return has_all(structured, v4) && has_all(saved_state, zmm_state) ? PGLC_ISA_AVX512 : PGLC_ISA_AVX2;
}
#else
enum pglc_isa pglc_machine_isa(void) { return PGLC_ISA_PLAIN; }
#endif

enum { NAME_BYTES = 32, NUMBER_BYTES = 48 };

/* `directory` has room for the name after it. */
static void read_control(char *directory, const char *name, char text[NUMBER_BYTES])
{
    char *end = directory + strlen(directory);
    strcpy(end, name);
    pglc_read_text(directory, text, NUMBER_BYTES);
    *end = '\0';
}

/* Version 2 writes "QUOTA PERIOD" or "max PERIOD". Version 1 has a file for each, and -1 for no quota. */
static int64_t group_quota(char *directory, bool version2)
{
    char text[NUMBER_BYTES], *rest;
    read_control(directory, version2 ? "/cpu.max" : "/cpu.cfs_quota_us", text);
    long quota = strtol(text, &rest, 10);
    if (quota <= 0)
        return PGLC_MAX_THREADS;
    if (!version2)
        read_control(directory, "/cpu.cfs_period_us", rest = text);
    long period = strtol(rest, NULL, 10);
    return period > 0 ? pglc_ceil_div(quota, period) : PGLC_MAX_THREADS;
}

static int64_t inherited_quota(const char *mount, const char *group, bool version2)
{
    size_t bytes = strlen(mount) + strlen(group) + NAME_BYTES;
    char *directory = pglc_map(bytes);
    int64_t cpus = PGLC_MAX_THREADS;
    if (!directory)
        return cpus;
    strcat(strcat(strcpy(directory, mount), version2 ? "" : "/cpu"), strcmp(group, "/") ? group : "");
    for (char *end = directory + strlen(directory); end && end >= directory + strlen(mount); end = strrchr(directory, '/')) {
        *end = '\0';
        cpus = pglc_min(cpus, group_quota(directory, version2));
    }
    pglc_unmap(directory, bytes);
    return cpus;
}

static bool lists_cpu(char *controllers)
{
    for (char *rest, *name = strtok_r(controllers, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (!strcmp(name, "cpu"))
            return true;
    return false;
}

int pglc_quota_cpus(const char *membership, const char *mount)
{
    pglc_text groups = pglc_read_file(membership);
    int64_t cpus = PGLC_MAX_THREADS;
    if (!groups.text)
        return (int)cpus;
    /* Each line is ID:CONTROLLERS:GROUP. */
    for (char *rest, *line = strtok_r(groups.text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        bool version2 = !*controllers;
        if (version2 || lists_cpu(controllers))
            cpus = pglc_min(cpus, inherited_quota(mount, group, version2));
    }
    pglc_free_text(groups);
    return (int)cpus;
}

enum { MASK_WORDS = 128 };

void pglc_move_off_this_cpu(pthread_t thread)
{
    int cpu = sched_getcpu();
    uint64_t allowed[MASK_WORDS], others[MASK_WORDS];
    long bytes = pglc_syscall(SYS_sched_getaffinity, 0, sizeof allowed, (long)allowed, 0);
    if (cpu < 0 || cpu >= bytes * 8)
        return;
    memcpy(others, allowed, (size_t)bytes);
    others[cpu / 64] &= ~(UINT64_C(1) << cpu % 64);
    if (pthread_setaffinity_np(thread, (size_t)bytes, (const cpu_set_t *)others) == 0)
        pthread_setaffinity_np(thread, (size_t)bytes, (const cpu_set_t *)allowed);
}

int pglc_machine_cpus(void)
{
    uint64_t mask[MASK_WORDS] = { 0 };
    pglc_syscall(SYS_sched_getaffinity, 0, sizeof mask, (long)mask, 0);
    int cpus = 0;
    for (size_t i = 0; i < sizeof mask / sizeof *mask; i++)
        cpus += __builtin_popcountll(mask[i]);
    return (int)pglc_clamp(cpus, 1, pglc_quota_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
}
