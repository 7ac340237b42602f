/* Holds the runtime's SIMD math to the C library's.
 *
 * `lanes FUNCTION COUNT` tries about COUNT arguments, and prints how many it tried, how many lanes were sure, and
 * how many of those were wrong or hid an errno. A float function of one argument gets evenly spaced bit patterns,
 * and so all of them if COUNT is 4294967296. A third argument flushes subnormal numbers to zero. */
#include "math_lanes.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <xmmintrin.h>

enum { LANES = 64 };

static uint64_t random_bits(void)
{
    static uint64_t state;
    uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static double between(double low, double high) { return low + (high - low) * (random_bits() >> 11) * 0x1p-53; }

static double of_any_size(int least_exponent, int most_exponent)
{
    uint64_t exponent = 1023 + least_exponent + random_bits() % (most_exponent - least_exponent + 1);
    uint64_t bits = (random_bits() & ~(UINT64_C(0x7ff) << 52)) | exponent << 52;
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static double argument(uint64_t kind)
{
    static const double special[] = { 0, -0.0, 1, -1, 2, 0.5, INFINITY, -INFINITY, NAN, 0x1p-1074, 0x1p-1022, 0x1p-149, 0x1p-126, 710, -746, 89, -104 };
    switch (kind % 8) {
    case 0: return of_any_size(-1023, 1024);
    case 1: return of_any_size(-60, 24);
    case 2: return 1 + of_any_size(-53, -2);
    case 3: return (double)(random_bits() >> (40 + random_bits() % 24)) * M_PI_2 + of_any_size(-60, -2);
    case 4: return random_bits() % 4 ? between(-750, 750) : special[random_bits() % (sizeof special / sizeof *special)];
    case 5: return between(-8, 8);
    case 6: return between(0, 2);
    default: return between(0, 100);
    }
}

/* Half of the exponents are picked to spread the results over their whole range. */
static double exponent_for(double base, uint64_t kind, double most)
{
    return kind / 8 % 2 ? between(-most, most) / log(base) : argument(kind / 16);
}

#define ARGUMENTS_1(x) (x)[0]
#define ARGUMENTS_2(x) (x)[0], (x)[LANES]
#define DEFINE(name, type, arity) \
    static void try_##name(uint64_t count) \
    { \
        type (*volatile library)(ARITY_##arity(type)) = name; \
        uint64_t tried = 0, sure = 0, wrong = 0, spacing = (UINT64_C(1) << 32) / count | 1; \
        for (; tried < count; tried += LANES) { \
            type x[2 * LANES], results[LANES]; \
            for (int lane = 0; lane < LANES; lane++) { \
                uint32_t bits = (uint32_t)((tried + lane) * spacing); \
                if (sizeof(type) * arity == sizeof bits) \
                    memcpy(&x[lane], &bits, sizeof bits); \
                else \
                    x[lane] = (type)argument(tried / LANES); \
                if (arity == 2) \
                    x[LANES + lane] = (type)exponent_for(x[lane], tried / LANES, sizeof(type) == 4 ? 105 : 750); \
            } \
            errno = 0; \
            for (uint64_t left = pglc_lanes_##name(x, results, LANES); left; left &= left - 1, sure++) { \
                int lane = __builtin_ctzll(left); \
                type expected = library(ARGUMENTS_##arity(x + lane)); \
                if (memcmp(&expected, &results[lane], sizeof expected) && wrong++ < 5) \
                    fprintf(stderr, #name " of %a: %a, not %a\n", x[lane], results[lane], expected); \
            } \
            wrong += errno != 0; \
        } \
        printf("%lu %lu %lu\n", tried, sure, wrong); \
    }
#define ARITY_1(type) type
#define ARITY_2(type) type, type
PGLC_MATH_FUNCTIONS(DEFINE)

int main(int argc, char **argv)
{
    if (argc > 3)
        _mm_setcsr(_mm_getcsr() | 0x8040);
#define TRY(name, type, arity) if (!strcmp(argv[1], #name)) try_##name(strtoull(argv[2], NULL, 10));
    PGLC_MATH_FUNCTIONS(TRY)
}
