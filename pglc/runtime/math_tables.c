/* Computes the tables of math_lanes.c to about 100 bits, as sums of two doubles. */
#include "math_lanes.h"

#if defined(__x86_64__)

pglc_math_tables pglc_math_table;

typedef pglc_pair wide;

static wide normalised(double large, double small)
{
    double sum = large + small;
    return (wide){ sum, large - sum + small };
}

static wide plus(wide a, wide b)
{
    double sum = a.first + b.first, of_b = sum - a.first;
    return normalised(sum, (a.first - (sum - of_b)) + (b.first - of_b) + a.second + b.second);
}

PGLC_AVX2 static wide times(wide a, wide b)
{
    double product = a.first * b.first;
    return normalised(product, __builtin_fma(a.first, b.first, -product) + a.first * b.second + a.second * b.first);
}

PGLC_AVX2 static wide over(wide a, double b)
{
    double quotient = a.first / b;
    return normalised(quotient, (__builtin_fma(-quotient, b, a.first) + a.second) / b);
}

static wide negated(wide a) { return (wide){ -a.first, -a.second }; }

/* log(1 / x) = 2 atanh((1 - x) / (1 + x)), for an x near 1 of few bits. */
PGLC_AVX2 static wide log_of_inverse(double x)
{
    wide power = over((wide){ 1 - x, 0 }, 1 + x), square = times(power, power), sum = power;
    for (int odd = 3; __builtin_fabs(power.first) > 0x1p-80; odd += 2) {
        power = times(power, square);
        sum = plus(sum, over(power, odd));
    }
    return plus(sum, sum);
}

static double nearest_multiple(double x, double unit)
{
    double shifted = x + 0x1.8p52 * unit;
    return shifted - 0x1.8p52 * unit;
}

PGLC_AVX2 static void fill_logarithms(pglc_math_tables *table)
{
    for (int64_t step = 0; step < PGLC_LOG_STEPS; step++) {
        int64_t bits = PGLC_LOG_ORIGIN + (2 * step + 1) * (INT64_C(1) << 51) / PGLC_LOG_STEPS;
        double middle;
        memcpy(&middle, &bits, sizeof middle);
        /* With so few bits, mantissa * inverse - 1 is exact. */
        double inverse = nearest_multiple(1 / middle, middle < 1 ? 0x1p-7 : 0x1p-8);
        wide log = log_of_inverse(inverse);
        double high = nearest_multiple(log.first, 0x1p-42);
        table->log[step] = (pglc_pair){ inverse, log.first };
        table->long_log[step] = (pglc_pair){ high, log.first - high + log.second };
    }
    /* The points about which glibc's logf, from Arm's Optimized Routines, expands. These are their inverses. */
    static const float inverses[PGLC_LOGF_STEPS] = {
        1.39890716f, 1.34031419f, 1.28643221f, 1.23671502f, 1.19069772f, 1.14798210f, 1.10822514f, 1.07112974f,
        1.03643728f, 1.00000000f, 0.94928598f, 0.89510494f, 0.84768216f, 0.80503149f, 0.76646710f, 0.73142860f,
    };
    for (int step = 0; step < PGLC_LOGF_STEPS; step++)
        table->logf[step] = (pglc_pair){ inverses[step], log_of_inverse(inverses[step]).first };
}

PGLC_AVX2 static void fill_sines(pglc_pair *table)
{
    enum { HALF = PGLC_SINE_STEPS / 2 };
    const wide step_sine = { 0x1.92155f7a3667ep-6, -0x1.b1d63091a0130p-64 };
    const wide step_cosine = { 0x1.ffd886084cd0dp-1, -0x1.1354d4556e4cbp-55 };
    wide sine = { 0, 0 }, cosine = { 1, 0 };
    for (int step = 0; step <= HALF / 2; step++) {
        table[HALF + step] = table[(2 * HALF - step) % PGLC_SINE_STEPS] = negated(sine);
        table[step] = table[HALF - step] = sine;
        wide next = plus(times(sine, step_cosine), times(cosine, step_sine));
        cosine = plus(times(cosine, step_cosine), negated(times(sine, step_sine)));
        sine = next;
    }
}

PGLC_AVX2 void pglc_fill_math_tables(void)
{
    const wide root = { 0x1.0163da9fb3335p+0, 0x1.b61299ab8cdb7p-54 };
    wide power = { 1, 0 };
    for (int step = 0; step < PGLC_EXP_STEPS; step++, power = times(power, root))
        pglc_math_table.exp[step] = (pglc_pair){ power.first, power.second / power.first };
    fill_logarithms(&pglc_math_table);
    fill_sines(pglc_math_table.sine);
}

#endif
