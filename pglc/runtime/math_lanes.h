/* libm's functions for several SIMD lanes at once, with the bits that the loaded library would give. */
#ifndef PGLC_MATH_LANES_H
#define PGLC_MATH_LANES_H

#include "internal.h"

/* Each has a name, a type and a number of arguments. The compiler lists them in ir/operations.py. */
#define PGLC_MATH_FUNCTIONS(X) \
    X(expf, float, 1) X(logf, float, 1) X(powf, float, 2) X(sinf, float, 1) X(cosf, float, 1) X(tanhf, float, 1) \
    X(exp, double, 1) X(log, double, 1) X(pow, double, 2) X(sin, double, 1) X(cos, double, 1) X(tanh, double, 1)

/* `arguments` holds each lane's first argument, and then each lane's second. There are at most 64 lanes, and they
 * fill a multiple of 32 bytes. Returns a bit for each lane whose result is surely the library's, and for which the
 * library would leave errno alone. The caller asks the library for the others.
 *
 * Only a floating-point region may call these, since they need rounding to nearest and may raise any flag. */
#define PGLC_DECLARE_LANES(name, type, arity) \
    PGLC_HIDDEN uint64_t pglc_lanes_##name(const type *arguments, type *results, int64_t lanes);
PGLC_MATH_FUNCTIONS(PGLC_DECLARE_LANES)

#define PGLC_NUMBER_FUNCTION(name, type, arity) PGLC_MATH_##name,
enum pglc_math_function { PGLC_MATH_FUNCTIONS(PGLC_NUMBER_FUNCTION) PGLC_MATH_COUNT };

#define PGLC_AVX2 __attribute__((target("avx2,fma")))

/* A bit for each function that has been admitted. */
PGLC_HIDDEN extern _Atomic uint32_t pglc_admitted_math;

/* Whether the library's function is one whose error is known, and agrees with `kernel` on a sample. */
typedef uint64_t pglc_math_kernel(const void *arguments, void *results, int64_t lanes);
PGLC_HIDDEN bool pglc_admit_math(enum pglc_math_function function, pglc_math_kernel *kernel);

typedef struct pglc_pair {
    _Alignas(16) double first;
    double second;
} pglc_pair;

enum { PGLC_EXP_STEPS = 128, PGLC_LOG_STEPS = 128, PGLC_LOGF_STEPS = 16, PGLC_SINE_STEPS = 256 };

/* The bits of the least mantissa that a logarithm is looked up for, which puts 1 inside a step. */
#define PGLC_LOG_ORIGIN INT64_C(0x3fe6900000000000)
#define PGLC_LOGF_ORIGIN 0x3f330000

typedef struct pglc_math_tables {
    pglc_pair exp[PGLC_EXP_STEPS];      /* 2^(step / 128), and what it lacks as a share of itself */
    pglc_pair log[PGLC_LOG_STEPS];      /* 1 / c for a c in the step, in 8 bits, and log c */
    pglc_pair long_log[PGLC_LOG_STEPS]; /* log c as a multiple of 2^-42, and the rest */
    pglc_pair logf[PGLC_LOGF_STEPS];    /* as `log`, for the library's own c */
    pglc_pair sine[PGLC_SINE_STEPS];    /* sin(step * pi / 128), and the rest */
} pglc_math_tables;

PGLC_HIDDEN extern pglc_math_tables pglc_math_table;
PGLC_HIDDEN void pglc_fill_math_tables(void);

#endif
