/* Decides which of the program's math functions math_lanes.c may stand in for.
 *
 * Its error bounds are those of certain releases of glibc. So a function must lie in the libm.so.6 that stands beside
 * such a libc.so.6. One that is interposed, wrapped or linked statically is always called. */
#include "loaded.h"
#include "machine.h"
#include "math_lanes.h"

#if defined(__x86_64__)

enum { OLDEST_RELEASE = 28, NEWEST_RELEASE = 42, SAMPLE_ROUNDS = 128, SAMPLE_LANES = 8 };

/* These are bound as a region's calls are, and take nothing from an archive. */
#define PARAMETERS_1(type) type
#define PARAMETERS_2(type) type, type
#define DECLARE(name, type, arity) extern type library_##name(PARAMETERS_##arity(type)) __asm__(#name) __attribute__((weak));
PGLC_MATH_FUNCTIONS(DECLARE)
extern const char *gnu_get_libc_version(void) __attribute__((weak));
#pragma weak dl_iterate_phdr

_Atomic uint32_t pglc_admitted_math;
static _Atomic uint32_t awaiting_sample;

typedef struct search {
    uintptr_t address;
    const char *path;
} search;

static int find_holder(struct dl_phdr_info *info, size_t size, void *state)
{
    (void)size;
    ((search *)state)->path = info->dlpi_name;
    return pglc_loaded_holds(info, ((search *)state)->address);
}

static const char *holder_of(uintptr_t address)
{
    search state = { address, "" };
    return address && dl_iterate_phdr(find_holder, &state) ? state.path : "";
}

/* Release 2.41 computes tanhf in another way. */
static bool is_known_release(enum pglc_math_function function, const char *version)
{
    int minor = strlen(version) == 4 && !strncmp(version, "2.", 2) ? (version[2] - '0') * 10 + version[3] - '0' : 0;
    return minor >= OLDEST_RELEASE && minor <= (function == PGLC_MATH_tanhf ? 40 : NEWEST_RELEASE);
}

static bool is_libm_beside(const char *path, const char *libc)
{
    const char *name = strrchr(libc, '/');
    return name && !strcmp(name, "/libc.so.6") && !strncmp(path, libc, (size_t)(name - libc)) &&
           !strcmp(path + (name - libc), "/libm.so.6");
}

/* At load time, since the loader's list has a lock. */
PGLC_AT_LOAD static void identify_library(void)
{
    if (!dl_iterate_phdr || !gnu_get_libc_version || pglc_machine_isa() < PGLC_ISA_AVX2)
        return;
    const char *libc = holder_of((uintptr_t)gnu_get_libc_version());
#define IDENTIFY(name, type, arity) \
    if (is_known_release(PGLC_MATH_##name, gnu_get_libc_version()) && is_libm_beside(holder_of((uintptr_t)library_##name), libc)) \
        awaiting_sample |= UINT32_C(1) << PGLC_MATH_##name;
    PGLC_MATH_FUNCTIONS(IDENTIFY)
}

/* From 0.7 to 1.1, where another method for logf or sinf would most often round differently. */
static double sample_argument(int number) { return 0.7 + (uint32_t)(2654435761u * (uint32_t)number) * (0.4 / 0x1p32); }

#define ARGUMENTS_1(x) (x)[0]
#define ARGUMENTS_2(x) (x)[0], (x)[SAMPLE_LANES]
#define DEFINE_SAMPLE(name, type, arity) \
    static bool agrees_on_##name(pglc_math_kernel *kernel) \
    { \
        bool agrees = true; \
        for (int round = 0; round < SAMPLE_ROUNDS; round++) { \
            type arguments[arity * SAMPLE_LANES], results[SAMPLE_LANES]; \
            for (int at = 0; at < arity * SAMPLE_LANES; at++) \
                arguments[at] = (type)sample_argument(round * arity * SAMPLE_LANES + at); \
            uint64_t sure = kernel(arguments, results, SAMPLE_LANES); \
            for (int lane = 0; lane < SAMPLE_LANES; lane++) \
                agrees &= !(sure >> lane & 1) || results[lane] == library_##name(ARGUMENTS_##arity(arguments + lane)); \
        } \
        return agrees; \
    }
PGLC_MATH_FUNCTIONS(DEFINE_SAMPLE)

/* The sample is for a distribution that has changed a function's method. A thread that finds another at work here
 * does not wait, since it may be that thread's signal handler. */
bool pglc_admit_math(enum pglc_math_function function, pglc_math_kernel *kernel)
{
#define SAMPLE(name, type, arity) agrees_on_##name,
    static bool (*const samples[])(pglc_math_kernel *) = { PGLC_MATH_FUNCTIONS(SAMPLE) };
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    static bool has_tables;
    const uint32_t bit = UINT32_C(1) << function;
    if (!(awaiting_sample & bit) || atomic_flag_test_and_set(&is_busy))
        return false;
    if (!has_tables)
        pglc_fill_math_tables();
    has_tables = true;
    bool agrees = samples[function](kernel);
    pglc_admitted_math |= agrees ? bit : 0;
    awaiting_sample &= ~bit;
    atomic_flag_clear(&is_busy);
    return agrees;
}

#endif
