/* exp, log, pow, sin, cos and tanh in AVX2.
 *
 * glibc computes each with extra precision, and rounds once. Here they are computed with extra precision too. If the
 * whole interval that glibc's value can lie in rounds to one number, that is its result, whichever variant of the
 * function the processor has picked. Otherwise the lane is in doubt, as it is outside the ordinary range.
 *
 * Each interval is the bound that glibc's source states, and the error of the code here. logf, sinf and cosf have
 * bounds so wide that too many lanes would be in doubt. For those, the value computed is that of the polynomial by
 * which glibc approximates the function, and the interval only has to cover the rounding of doubles.
 * tanh has no extra precision in glibc, so its lanes follow the library's steps, and allow for any that it may fuse.
 *
 * `python -m tests.floats.exhaustive` compares them all with the library. */
#include "math_lanes.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define INLINE PGLC_AVX2 __attribute__((always_inline)) static inline

typedef __m256d doubles;
typedef __m256 floats;
typedef uint64_t longs __attribute__((vector_size(32)));
typedef int32_t ints __attribute__((vector_size(32)));
typedef uint32_t words __attribute__((vector_size(32)));

typedef struct pairs {
    doubles first, second;
} pairs;

/* Adding this leaves the nearest integer in the low bits. */
static const double ROUNDER = 0x1.8p52;
static const double LN2 = 0x1.62e42fefa39efp-1, LN2_REST = 0x1.abc9e3b39803fp-56, LOG2_E = 0x1.71547652b82fep+0;
static const double PI = 0x1.921fb54442d18p+1, PI_REST = 0x1.1a62633145c07p-53;

INLINE doubles all(double x) { return _mm256_set1_pd(x); }
INLINE doubles fused(doubles a, doubles b, doubles c) { return _mm256_fmadd_pd(a, b, c); }
INLINE doubles magnitude(doubles x) { return _mm256_andnot_pd(all(-0.0), x); }
INLINE floats float_magnitude(floats x) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0f), x); }

/* The coefficients start with the constant one. */
#define POLYNOMIAL(x, ...) \
    polynomial(x, (const double[]){ __VA_ARGS__ }, sizeof((const double[]){ __VA_ARGS__ }) / sizeof(double))

INLINE doubles polynomial(doubles x, const double *coefficients, int count)
{
    doubles sum = all(coefficients[count - 1]);
#pragma GCC unroll 8
    for (int at = count - 2; at >= 0; at--)
        sum = fused(sum, x, all(coefficients[at]));
    return sum;
}

/* Where each lane's entry of a table lies, in bytes. */
typedef union offsets {
    words vector;
    uint32_t each[8];
} offsets;

/* Lanes reach the integer registers faster through memory. */
INLINE void set_offsets(offsets *at, words bytes)
{
    at->vector = bytes;
    __asm__("" : "+m"(*at));
}

/* Four of them, `apart` from one another. Separate loads are faster than a gather. */
INLINE pairs entries(const pglc_pair *table, const uint32_t *bytes, int apart)
{
#define ENTRY(lane) _mm_load_pd((const double *)((const char *)table + bytes[lane * apart]))
    doubles even = _mm256_set_m128d(ENTRY(2), ENTRY(0)), odd = _mm256_set_m128d(ENTRY(3), ENTRY(1));
    return (pairs){ _mm256_unpacklo_pd(even, odd), _mm256_unpackhi_pd(even, odd) };
}

INLINE pairs looked_up(const pglc_pair *table, longs steps)
{
    offsets at;
    set_offsets(&at, (words)(steps * sizeof *table));
    return entries(table, at.each, 2);
}

/* Floats, in two halves of four doubles each. */

INLINE doubles half(floats x, int which) { return _mm256_cvtps_pd(which ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x)); }
INLINE floats narrowed(doubles low, doubles high) { return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low)); }

/* A relative error, as at most so many eighths of a double's last place. */
#define EIGHTHS(error) ((int32_t)((error) * 0x1p56))

/* Whether each double is further than that from half-way between two normal floats. */
INLINE ints is_clear(doubles low, doubles high, ints eighths)
{
    words ends = (words)_mm256_permute4x64_pd((doubles)_mm256_shuffle_ps((floats)low, (floats)high, 0x88), 0xd8);
    return (ints)((ends << 3) + (words)eighths) > (ints)(2 * (words)eighths + (1u << 31));
}

INLINE ints each_int(int32_t x) { return (ints)_mm256_set1_epi32(x); }
INLINE ints is_positive_and_normal(floats x) { return (ints)((words)x + 0x800000) >= 0x1000000; }

/* Within 2^-34. */
INLINE doubles float_exponential(doubles x)
{
    doubles rounded = fused(x, all(LOG2_E), all(ROUNDER)), rest = fused(x, all(LOG2_E), ROUNDER - rounded);
    doubles power = POLYNOMIAL(rest, 0x1.ffffffffa7135p-1, 0x1.62e42fef9cc69p-1, 0x1.ebfbe0aa03df0p-3, 0x1.c6b08da70cce3p-5,
                               0x1.3b29d8bb0b97ep-7, 0x1.5d877598350dep-10, 0x1.446c79efd4834p-13, 0x1.00c0e4e15189cp-16);
    return (doubles)((longs)power + ((longs)rounded << 52));
}

/* glibc's is within 1.69 * 2^-34. */
#define EXPF_ERROR (2.75 * 0x1p-34)

INLINE ints expf_of(floats x, floats unused, floats *result)
{
    (void)unused;
    doubles low = float_exponential(half(x, 0)), high = float_exponential(half(x, 1));
    *result = narrowed(low, high);
    return is_clear(low, high, each_int(EIGHTHS(EXPF_ERROR))) & (float_magnitude(x) < 87.0f);
}

/* log x = log(2^k * c) + log(1 + r), for each half. The last term is r times the `series`. */
INLINE pairs float_logarithm(floats x, const pglc_pair *table, uint32_t steps, uint32_t origin, const double *series, int terms)
{
    words above = (words)x - origin;
    floats mantissa = (floats)((words)x - (above & 0xff800000));
    __m256i k = (__m256i)((ints)above >> 23);
    offsets at;
    set_offsets(&at, above / ((1u << 23) / steps) % steps * (uint32_t)sizeof *table);
    doubles halves[2];
#pragma GCC unroll 2
    for (int which = 0; which < 2; which++) {
        pairs c = entries(table, at.each + 4 * which, 1);
        doubles r = fused(half(mantissa, which), c.first, all(-1));
        doubles exponent = _mm256_cvtepi32_pd(which ? _mm256_extracti128_si256(k, 1) : _mm256_castsi256_si128(k));
        halves[which] = fused(r, polynomial(r, series, terms), fused(exponent, all(LN2), c.second));
    }
    return (pairs){ halves[0], halves[1] };
}

INLINE ints logf_of(floats x, floats unused, floats *result)
{
    (void)unused;
    const double series[] = { 1, -0x1.ffffef20a4123p-2, 0x1.5575b0be00b6ap-2, -0x1.00ea348b88334p-2 };
    pairs log = float_logarithm(x, pglc_math_table.logf, PGLC_LOGF_STEPS, PGLC_LOGF_ORIGIN, series, 4);
    *result = narrowed(log.first, log.second);
    return is_clear(log.first, log.second, each_int(EIGHTHS(0x1p-37))) & is_positive_and_normal(x);
}

/* glibc's logarithm is within 1.83 * 2^-33, and this within 2^-37. Those errors grow with the result's exponent. */
INLINE ints powf_of(floats x, floats y, floats *result)
{
    const double series[] = { 1, -1. / 2, 1. / 3, -1. / 4, 1. / 5 };
    const uint32_t origin = (uint32_t)((PGLC_LOG_ORIGIN >> 29) - ((int64_t)(1023 - 127) << 23));
    pairs log = float_logarithm(x, pglc_math_table.log, PGLC_LOG_STEPS, origin, series, 5);
    doubles exponents[] = { log.first * half(y, 0), log.second * half(y, 1) };
    doubles low = float_exponential(exponents[0]), high = float_exponential(exponents[1]);
    floats size = float_magnitude(narrowed(exponents[0], exponents[1]));
    floats eighths = size * (float)EIGHTHS(2 * 0x1p-33) + (float)EIGHTHS(EXPF_ERROR);
    *result = narrowed(low, high);
    return is_clear(low, high, (ints)_mm256_cvtps_epi32(eighths)) & (size < 87.0f) & is_positive_and_normal(x);
}

/* sin(x + quarters * pi / 2) */
INLINE doubles library_sinf(doubles x, int quarters)
{
    doubles rounded = fused(x, all(2 / PI), all(ROUNDER + quarters)), n = rounded - (ROUNDER + quarters);
    doubles r = fused(n, all(-PI_REST / 2), fused(n, all(-PI / 2), x)), square = r * r;
    doubles sine = r * POLYNOMIAL(square, 1, -0x1.555545995a603p-3, 0x1.1107605230bc4p-7, -0x1.994eb3774cf24p-13);
    doubles cosine = POLYNOMIAL(square, 1, -0x1.ffffffd0c621cp-2, 0x1.55553e1068f19p-5, -0x1.6c087e89a359dp-10, 0x1.99343027bf8c3p-16);
    doubles value = _mm256_blendv_pd(sine, cosine, (doubles)((longs)rounded << 63));
    return _mm256_xor_pd(value, _mm256_and_pd((doubles)((longs)rounded << 62), all(-0.0)));
}

/* Below 120, glibc subtracts multiples of pi / 2 in plain doubles, which costs a small result its accuracy. */
INLINE ints float_sine(floats x, int quarters, floats *result)
{
    doubles low = library_sinf(half(x, 0), quarters), high = library_sinf(half(x, 1), quarters);
    floats size = float_magnitude(x), least = _mm256_min_ps(size * 0x1p-16f, _mm256_set1_ps(0x1p-9f));
    *result = narrowed(low, high);
    return is_clear(low, high, each_int(EIGHTHS(0x1p-35))) & (float_magnitude(*result) > least) & (size < 0x1p22f);
}

INLINE ints sinf_of(floats x, floats unused, floats *result) { return (void)unused, float_sine(x, 0, result); }
INLINE ints cosf_of(floats x, floats unused, floats *result) { return (void)unused, float_sine(x, 1, result); }

/* Doubles. A value with extra precision is the sum of a pair. */

INLINE longs rounds_alike(pairs value, doubles error, doubles *result)
{
    *result = value.first + (value.second + error);
    return (longs)(*result == value.first + (value.second - error));
}

/* glibc is within 0.511 of a last place, which is 6.2 * 2^-62 of the result beyond its rounding. Three roundings
 * here add 2^-62 each. */
#define EXP_ERROR (10 * 0x1p-62)

/* exp(x + rest), give or take a share `error` of it. */
INLINE longs exponential(doubles x, doubles rest, doubles error, doubles *result)
{
    doubles rounded = fused(x, all(PGLC_EXP_STEPS * LOG2_E), all(ROUNDER)), n = rounded - ROUNDER;
    doubles r = fused(n, all(-LN2 / PGLC_EXP_STEPS), x) + fused(n, all(-LN2_REST / PGLC_EXP_STEPS), rest);
    pairs entry = looked_up(pglc_math_table.exp, (longs)rounded % PGLC_EXP_STEPS);
    doubles scale = (doubles)((longs)entry.first + ((longs)rounded / PGLC_EXP_STEPS << 52));
    doubles small = fused(r * r, POLYNOMIAL(r, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720), entry.second);
    *result = fused(scale, r + (small + error), scale);
    return (longs)((*result == fused(scale, r + (small - error), scale)) & (magnitude(x) < 500.0));
}

INLINE longs exp_of(doubles x, doubles unused, doubles *result)
{
    (void)unused;
    return exponential(x, all(-0.0), all(EXP_ERROR), result);
}

INLINE longs has_logarithm(doubles x)
{
    return (longs)_mm256_cmpgt_epi64((__m256i)((longs)x + (UINT64_C(1) << 52)), _mm256_set1_epi64x((INT64_C(2) << 52) - 1));
}

/* Within 2^-66. */
INLINE pairs logarithm(doubles x)
{
    const uint64_t bias = UINT64_C(1) << 63;
    longs above = (longs)x - PGLC_LOG_ORIGIN, step = above / ((UINT64_C(1) << 52) / PGLC_LOG_STEPS) % PGLC_LOG_STEPS;
    doubles mantissa = (doubles)((longs)x - (above >> 52 << 52));
    doubles k = (doubles)((above + bias) >> 52 | (longs)all(ROUNDER)) - (ROUNDER + (double)(bias >> 52));
    doubles r = fused(mantissa, looked_up(pglc_math_table.log, step).first, all(-1));
    pairs c = looked_up(pglc_math_table.long_log, step);
    doubles whole = fused(k, all(0x1.62e42fefa38p-1), c.first), linear = whole + r;
    doubles minus_half = r * -0.5, second = minus_half * r, quadratic = linear + second;
    doubles lost = (whole - linear + r) + (linear - quadratic + second) + fused(minus_half, r, -second);
    doubles series = POLYNOMIAL(r, -2. / 3, 2. / 4, -2. / 5, 2. / 6, -2. / 7, 2. / 8, -2. / 9);
    return (pairs){ quadratic, fused(second * r, series, lost + fused(k, all(0x1.ef35793c7673p-45), c.second)) };
}

/* glibc is within 0.52 of a last place. Away from 1, that is 1.3 * 2^-62 beyond its rounding, whatever the result. */
INLINE longs log_of(doubles x, doubles unused, doubles *result)
{
    (void)unused;
    pairs log = logarithm(x);
    doubles size = magnitude(log.first);
    doubles error = fused(size, all(0x1p-65), _mm256_min_pd(size * (0.025 * 0x1p-52), all(0x1p-61)));
    return rounds_alike(log, error, result) & has_logarithm(x);
}

/* glibc's logarithm is within 1.5 * 2^-68, and it rounds its exponent once more than exp does. */
INLINE longs pow_of(doubles x, doubles y, doubles *result)
{
    pairs log = logarithm(x);
    doubles high = log.first + log.second, low = log.first - high + log.second;
    doubles exponent = y * high, rest = fused(y, low, fused(y, high, -exponent));
    doubles error = fused(magnitude(exponent), all(0x1p-65), all(EXP_ERROR + 2 * 0x1p-62));
    return exponential(exponent, rest, error, result) & has_logarithm(x);
}

/* sin(x + quarters * pi / 2). glibc is within 0.55 of a last place, and this within 2^-62. */
INLINE longs sine(doubles x, unsigned quarters, doubles *result)
{
    enum { QUARTER = PGLC_SINE_STEPS / 4 };
    const double step = PI / 2 / QUARTER, step_rest = PI_REST / 2 / QUARTER;
    doubles rounded = fused(x, all(1 / step), all(ROUNDER)), n = rounded - ROUNDER;
    doubles rough = fused(n, all(-step), x), r = fused(n, all(-step_rest), rough);
    doubles r_rest = fused(n, all(-step_rest), rough - r), square = r * r;
    pairs s = looked_up(pglc_math_table.sine, ((longs)rounded + quarters * QUARTER) % PGLC_SINE_STEPS);
    pairs c = looked_up(pglc_math_table.sine, ((longs)rounded + (quarters + 1) * QUARTER) % PGLC_SINE_STEPS);
    doubles linear = fused(c.first, r, s.first), lost = fused(c.first, r, s.first - linear);
    doubles odd = fused(r * square, POLYNOMIAL(square, -1. / 6, 1. / 120, -1. / 5040), r_rest);
    doubles even = square * POLYNOMIAL(square, -1. / 2, 1. / 24, -1. / 720);
    doubles rest = fused(s.first, even, fused(c.first, odd, fused(c.second, r, s.second) + lost));
    doubles binade = _mm256_and_pd(linear + rest, all(__builtin_inf()));
    /* The constant keeps subnormal numbers out, which the processor may have been told to read as zero. */
    doubles error = fused(binade, all(0.055 * 0x1p-52), fused(magnitude(x), all(0x1p-80), all(0x1p-900)));
    return rounds_alike((pairs){ linear, rest }, error, result) & (longs)(magnitude(x) < 0x1p22);
}

INLINE longs sin_of(doubles x, doubles unused, doubles *result) { return (void)unused, sine(x, 0, result); }
INLINE longs cos_of(doubles x, doubles unused, doubles *result) { return (void)unused, sine(x, 1, result); }

/* tanh |x| is 1 - 2 / (t + 2) for t = expm1(2 |x|), or below 1 it is -t / (t + 2) for t = expm1(-2 |x|). expm1 is
 * fdlibm's: it takes k ln 2 off its argument, approximates the rest by a ratio, and has a formula for each range of k.
 * `lowest` and `low` are where k becomes -1 and -2, and from `high` on, 1 - 2^-k is not used.
 *
 * Builds of glibc fuse different multiply-adds in it. Where k and r are the same either way, that moves only the small
 * `product`, by less than 14 unit roundoffs. All later steps are monotonic, so they are made for both ends. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#endif
#define CHOOSE(mask, yes, no) ((__typeof__(yes))(((bits)(mask) & (bits)(yes)) | (~(bits)(mask) & (bits)(no))))
#define DEFINE_TANH(name, type, integers, suffix, places, ln2_high, ln2_low, lowest, low, high, series) \
    INLINE integers name##_of(type##s x, type##s unused, type##s *result) \
    { \
        typedef integers bits; \
        const type roundoff = (type)0.5 / (INT64_C(1) << places); \
        const type##s zero = { 0 }, one = zero + 1, half = one / 2, size = (type##s)((bits)x & ~(bits)-zero); \
        const bits is_small = (bits)(size < 1), is_zero = (bits)((bits)size == 0); \
        type##s y = 2 * CHOOSE(size < 22, size, zero + 22), k = _mm256_floor_##suffix((type)LOG2_E * y + half); \
        bits is_sure = (bits)(k == _mm256_floor_##suffix(_mm256_fmadd_##suffix(zero + (type)LOG2_E, y, half))); \
        k = CHOOSE(y < lowest, zero, CHOOSE(y < low, one, k)); \
        y = CHOOSE(is_small, -y, y), k = CHOOSE(is_small, 0 - k, k); \
        const type##s whole = y - k * ln2_high, part = k * ln2_low, r = whole - part, lost = whole - r - part; \
        is_sure &= (bits)(r == _mm256_fnmadd_##suffix(k, zero + ln2_low, whole)); \
        const type##s h = r * (r * half), ratio = series, u = 3 - ratio * (r * half); \
        const type##s product = r * (h * ((ratio - u) / (6 - r * u)) - lost); \
        const type##s error = (type##s)((bits)product & ~(bits)-zero) * (14 * roundoff) + (type##s)((bits)part & ~(bits)-zero) * (4 * roundoff); \
        const bits exponent = (bits)(k + (type)(3 * (INT64_C(1) << (places - 1)))) << places; \
        const type##s scale = (type##s)((bits)one + exponent), inverse = (type##s)((bits)one - exponent); \
        type##s ends[2]; \
        _Pragma("GCC unroll 2") for (int end = 0; end < 2; end++) { \
            const type##s e = (end ? product + error : product - error) - lost - h; \
            type##s t = CHOOSE(k < high, 1 - inverse - (e - r), r - (e + inverse) + 1) * scale; \
            t = CHOOSE((k < -1) | (k > 56), (1 - (e - r)) * scale - 1, t); \
            t = CHOOSE(k == 0, r - e, CHOOSE(k == -1, (r - e) * half - half, t)); \
            const type##s quotient = CHOOSE(is_small, -t, zero + 2) / (t + 2); \
            ends[end] = CHOOSE(is_small, quotient, 1 - quotient); \
        } \
        *result = (type##s)(((bits)ends[0] & ~is_zero) | ((bits)x ^ (bits)size)); \
        return (void)unused, (is_sure & (bits)(ends[0] == ends[1]) & (bits)(size > (type)0x1p-24)) | is_zero; \
    }

DEFINE_TANH(tanhf, float, ints, ps, 23, 0x1.62e3p-1f, 0x1.2fefa2p-17f, 0x1.62e432p-2f, 0x1.0a2b24p+0f, 23,
            1 + h * (-0x1.111112p-5f + h * (0x1.a01a02p-10f + h * (-0x1.4ce19ap-14f + h * (0x1.0cfca8p-18f + h * -0x1.afdb76p-23f)))))
DEFINE_TANH(tanh, double, longs, pd, 52, 0x1.62e42feep-1, 0x1.a39ef35793c76p-33, 0x1.62e43p-2, 0x1.0a2b2p+0, 20,
            1 + h * -0x1.11111111110f4p-5 + h * h * (0x1.a01a019fe5585p-10 + h * -0x1.4ce199eaadbb7p-14) +
                h * h * (h * h) * (0x1.0cfca86e65239p-18 + h * -0x1.afdb76e09c32dp-23))

#define SIGNS_float(x) _mm256_movemask_ps((floats)(x))
#define SIGNS_double(x) _mm256_movemask_pd((doubles)(x))
#define DEFINE(name, type, arity) \
    PGLC_AVX2 static uint64_t name##_kernel(const void *arguments, void *results, int64_t lanes) \
    { \
        uint64_t sure = 0; \
        for (int64_t lane = 0; lane < lanes; lane += sizeof(type##s) / sizeof(type)) { \
            type##s x, y, result; \
            memcpy(&x, (const type *)arguments + lane, sizeof x); \
            memcpy(&y, (const type *)arguments + lane + (arity - 1) * lanes, sizeof y); \
            sure |= (uint64_t)SIGNS_##type(name##_of(x, y, &result)) << lane; \
            memcpy((type *)results + lane, &result, sizeof result); \
        } \
        return sure; \
    } \
    uint64_t pglc_lanes_##name(const type *arguments, type *results, int64_t lanes) \
    { \
        bool is_admitted = pglc_admitted_math >> PGLC_MATH_##name & 1 || pglc_admit_math(PGLC_MATH_##name, name##_kernel); \
        return is_admitted ? name##_kernel(arguments, results, lanes) : 0; \
    }
PGLC_MATH_FUNCTIONS(DEFINE)

#endif
