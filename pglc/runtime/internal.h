/* Included first by every file of the runtime. Its names stay out of the dynamic symbol table, so a
 * program never comes to depend on the copy inside one of its libraries.
 *
 * Two rules hold throughout. Nothing on the way into a region takes a blocking lock or calls malloc
 * while the caller may be a signal handler. Nothing computes in floating point, since
 * the program can read the exception flags.
 *
 * Objects of different releases may each bring a weak copy of the runtime to one link, so a function that
 * changes its parameters must change its name too. */
#ifndef PGLC_INTERNAL_H
#define PGLC_INTERNAL_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PGLC_HIDDEN __attribute__((visibility("hidden")))

#pragma GCC visibility push(hidden)
#include "pglc_rt.h"
#pragma GCC visibility pop

/* Destructors run in descending priority, so these come after the program's own. */
#define PGLC_AT_LOAD __attribute__((constructor(101)))
#define PGLC_AT_UNLOAD __attribute__((destructor(101)))

enum { PGLC_MAX_THREADS = 1024, PGLC_CYCLES_PER_THREAD = 1 << 14 };

static inline int64_t pglc_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t pglc_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t pglc_clamp(int64_t x, int64_t low, int64_t high) { return pglc_min(pglc_max(x, low), high); }
static inline int64_t pglc_ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }

enum { PGLC_WHOLE_BITS = 44 };

/* floor(value * 2^shift), kept within [0, 2^PGLC_WHOLE_BITS). A cast would raise FE_INEXACT. */
static inline int64_t pglc_whole(double value, int shift)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + shift;
    if (bits < 0 || exponent < 0)
        return 0;
    if (exponent >= PGLC_WHOLE_BITS)
        return (INT64_C(1) << PGLC_WHOLE_BITS) - 1;
    const int64_t leading_one = INT64_C(1) << 52;
    return ((bits & (leading_one - 1)) | leading_one) >> (52 - exponent);
}

#endif
