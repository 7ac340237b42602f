/* Loops that clang runs with little work, and in which lanes, tiles or checks could make a great deal. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>

#include "counting.h"

#define KERNEL __attribute__((noinline))

/* The first call starts the runtime, and is not counted. */
#define COUNT(name, call) \
    do { \
        double result = (call); \
        set_counting(1); \
        result += (call); \
        set_counting(0); \
        printf("%s %a\n", name, result); \
        fprintf(stderr, "%s %ld\n", name, steps); \
    } while (0)

/* Hides a size from the optimiser. */
static KERNEL long given(volatile long value) { return value; }

enum { N = 4096 };
double x[N], y[N];
int lengths[N], counts[N], table[N];

KERNEL double far_apart(int n, int stride, int width)
{
    for (int i = 0; i < n; i++) {
        double s = 0;
        for (int k = i * stride; k < i * stride + width; k++)
            s += 1.0 / (k + 1);
        y[i] = s;
    }
    return y[n - 1];
}

KERNEL double far_apart_constant(int n, int width)
{
    for (int i = 0; i < n; i++) {
        double s = 0;
        for (long k = i * 1000L; k < i * 1000L + width; k++)
            s += 1.0 / (k + 1);
        y[i] = s;
    }
    return y[n - 1];
}

KERNEL double unequal(int n)
{
    for (int i = 0; i < n; i++) {
        unsigned s = 0;
        for (int k = 0; k < lengths[i]; k++)
            s += (k * k ^ i) * 7 >> 3;
        counts[i] = s;
    }
    return counts[5];
}

KERNEL double seldom(int n, int m)
{
    for (int i = 0; i < n; i++) {
        double s = 0;
        if (lengths[i] > 100)
            for (int k = 0; k < m; k++)
                s += 1 / (x[k] + x[i] + table[(i + k * k) & 255]);
        y[i] = s;
    }
    return y[5];
}

KERNEL double straggler(int n)
{
    for (int i = 0; i < n; i++) {
        double s = x[i];
        int at = i, left = lengths[i];
        while (left > 0 && s < 1e9)
            at = table[at], s = s / 3 + 1 / (x[at] + 2), left--;
        y[i] = s;
    }
    return y[5];
}

KERNEL double one_column(int n, int m, const int *a, int *restrict out)
{
    for (int i = 0; i < n; i++) {
        int s = 0;
        for (int k = 0; k < m; k++)
            s += a[k] > i;
        out[i] = s;
    }
    return out[0];
}

KERNEL double band(int n, int width, const double *restrict a, double *restrict out)
{
    for (int i = 0; i < n; i++)
        for (int j = i; j < i + width; j++)
            out[j] += a[i] * a[j];
    return out[9];
}

KERNEL double steep_band(int n, int width, const double *restrict a, double *restrict out)
{
    for (int i = 0; i < n; i++)
        for (int j = 500 * i; j < 500 * i + width; j++)
            out[j] += a[i] / (j + 1);
    return out[1];
}

KERNEL double band_sweep(int n, int width, double (*restrict a)[1 << 13])
{
    for (int i = 1; i < n; i++)
        for (int j = i; j < i + width; j++)
            a[i][j] = (a[i - 1][j] + a[i][j - 1]) / 3 + 1;
    return a[9][10];
}

KERNEL double some_rows(int n, int m, double **rows, double *out)
{
    for (int i = 0; i < n; i++) {
        double s = 0;
        for (int j = 0; j < m; j++)
            s += 1 / (rows[i * 4000 + j][0] + 1);
        out[i] = s;
    }
    return out[1];
}

KERNEL double some_entries(int n, const int *first, const int *last, const int *at, double *a, double *out)
{
    for (int i = 0; i < n; i++) {
        double s = 0;
        for (int k = first[i]; k < last[i]; k++)
            s += 1 / (a[at[k]] + 1);
        out[i] = s;
    }
    return out[1];
}

KERNEL double few_keys(int n, const unsigned short *keys, int *restrict bins)
{
    for (int i = 0; i < n; i++)
        bins[keys[i]] += i % 7 * (i % 5);
    return bins[0];
}

KERNEL double never_true(int n, int is_wanted, const double *restrict a, double *restrict out)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            if (is_wanted)
                out[i] += a[j] / (i + 1);
    return out[0];
}

/* Clang turns the innermost loop of each of these into a formula, or keeps only its last iteration. */
KERNEL double pairs(int n)
{
    long total = 0;
    for (int i = 0; i < n; i++)
        for (int j = i + 1; j < n; j++)
            total += j - i;
    return total;
}

KERNEL double squares(long n)
{
    unsigned long total = 0;
    for (long i = 0; i < n; i++)
        total += i * i * 3 - i;
    return total;
}

KERNEL double in_memory(int n, unsigned *out)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n * 20; j++)
            out[i] += i * j + 1;
    return out[7];
}

KERNEL double overwritten(int n, int is_blank, const int *place, const int *a, int *restrict out)
{
    for (int i = 0; i < n; i++) {
        int sum = 0;
        for (int j = 0; j < n * 4; j++)
            sum += a[j] * (i ^ j);
        out[place[i]] = sum;
        if (is_blank)
            out[place[i]] = 1;
    }
    return out[place[0]];
}

KERNEL double not_chosen(int n, int is_blank, const double *a, double *restrict out)
{
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < n * 4; j++)
            sum += a[j] * (i ^ j);
        out[i] = is_blank ? 1 : sum;
    }
    return out[0];
}

KERNEL double last_only(int n, const double *restrict a, double *restrict out)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n * 10; j++)
            out[i] = a[j] / (i + 1);
    return out[7];
}

KERNEL double second_order(int n, unsigned *out)
{
    for (int i = 0; i < n; i++) {
        unsigned speed = i, distance = 0;
        for (int t = 0; t < n * 20; t++)
            distance += speed += 3;
        out[i] = distance;
    }
    return out[7];
}

/* And it deletes these. */
KERNEL double unused_search(int n, double *out)
{
    for (int i = 0; i < n; i++) {
        for (unsigned state = i + 1; state % 4096 != 1;)
            state = state * 69069 + 1;
        out[i] = 1.0 / (i + 1);
    }
    return out[7];
}

static void fill(int n, double *out)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            out[i * n + j] = x[i] / x[j] / (i + j + 1) / (i + 2);
}

KERNEL double unused_array(int n)
{
    double *out = malloc(n * n * sizeof *out);
    fill(n, out);
    free(out);
    return n;
}

/* It makes each of these calls once. */
KERNEL long distance(const int *a, int n)
{
    long s = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            s += (a[i] ^ a[j]) % 7;
    return s;
}

static long ways(int n) { return n < 2 ? 1 : ways(n - 1) + ways(n - 2); }

KERNEL double same_call(int repeats, int n)
{
    long total = 0;
    for (int k = 0; k < repeats; k++)
        total += distance(table + 1, n + 1) ^ k;
    return total;
}

KERNEL double last_call(int repeats, int n)
{
    long last = 0;
    for (int k = 0; k < repeats; k++)
        last = distance(table + k, n);
    return last;
}

KERNEL double same_recursion(int repeats, int n, double *out)
{
    for (int k = 0; k < repeats; k++)
        out[k] = ways(n) / (k + 1.0);
    return out[3];
}

int main(void)
{
    double *large = calloc(1 << 26, sizeof *large), **rows = calloc(1 << 18, sizeof *rows);
    for (volatile int i = 0; i < N; i++)
        x[i] = i + 1, table[i] = (i * 37 + 11) % N, lengths[i] = i == 5 ? 600 : i % 2;
    for (volatile int i = 0; i < 1 << 18; i++)
        rows[i] = x + i * 7 % 100;
    COUNT("far_apart", far_apart(given(32), given(10000), given(20)));
    COUNT("far_apart_constant", far_apart_constant(given(32), given(20)));
    COUNT("unequal", unequal(given(64)));
    COUNT("seldom", seldom(given(64), given(300)));
    COUNT("straggler", straggler(given(64)));
    COUNT("one_column", one_column(given(1), given(N), table, counts));
    COUNT("band", band(given(100), given(1), x, y));
    COUNT("steep_band", steep_band(given(100), given(2), x, large));
    COUNT("band_sweep", band_sweep(given(100), given(2), (void *)large));
    COUNT("some_rows", some_rows(given(32), given(20), rows, y));
    for (volatile int i = 0; i < 64; i++)
        counts[i] = i * 100000, counts[64 + i] = counts[i] + 20;
    COUNT("some_entries", some_entries(given(64), counts, counts + 64, (void *)(large + (1 << 25)), x, y));
    COUNT("few_keys", few_keys(given(200), (void *)table, (void *)large));
    COUNT("never_true", never_true(given(1000000), given(0), x, y));
    COUNT("overwritten", overwritten(given(150), given(1), table, table, (void *)large));
    COUNT("not_chosen", not_chosen(given(150), given(1), x, y));
    COUNT("pairs", pairs(given(500)));
    COUNT("squares", squares(given(10000000)));
    COUNT("in_memory", in_memory(given(300), (void *)large));
    COUNT("last_only", last_only(given(300), x, y));
    COUNT("unused_search", unused_search(given(300), y));
    COUNT("unused_array", unused_array(given(300)));
    COUNT("second_order", second_order(given(300), (void *)large));
    COUNT("same_call", same_call(given(100), given(16)));
    COUNT("last_call", last_call(given(100), given(16)));
    COUNT("same_recursion", same_recursion(given(100), given(10), y));
}
