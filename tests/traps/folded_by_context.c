// Trap: clang works out a call or a product in some of its copies, by what it can see around a loop.
#include "trap.h"
#include <math.h>

enum { N = 40000, ROWS = 1500, SHORT = 32 };
double x[N], y[N], w[3], p[2];
float table[ROWS][SHORT];
struct { double rate, step; } settings;
volatile double unknown = 0.37;
#define SHOW_REAL(value) printf("%a\n", value)

static void raise_all(double base) { for (int i = 0; i < N; i++) y[i] = pow(base, x[i]); }
void power(double exponent) { for (int i = 0; i < N; i++) y[i] = pow(x[i], exponent); }
void sometimes(double a) { for (int i = 0; i < N; i++) y[i] = x[i] > 0.1 ? log10(a) * sin(x[i]) : 0; }
void chosen(double a, double b) { for (int i = 0; i < N; i++) y[i] = cbrt(x[i] > 0.1 ? a * b + 0.3 : x[i]); }
static double at_most(double value, double most) { return value > most ? most : value; }

KERNEL void inlined(void)
{
    raise_all(8), SHOW(y);
    raise_all(10), SHOW(y);
    power(2), SHOW(y);
    power(-1), SHOW(y);
    power(unknown), SHOW(y);
    sometimes(7.0 / 301), SHOW(y);
    sometimes(unknown), SHOW(y);
    chosen(0.1, -2.9), SHOW(y);
    chosen(unknown, 0.7), SHOW(y);
}

KERNEL void forwarded_products(void)
{
    w[0] = 0.1, w[1] = 0.7, w[2] = 0.3;
    for (int i = 0; i < N; i++) {
        double s = x[i];
        for (int k = 0; k < 3; k++)
            s += w[k] * 0.37;
        y[i] = sin(s);
    }
}

KERNEL void forwarded_exponents(void)
{
    p[0] = 2, p[1] = -1;
    for (int i = 0; i < N; i++) {
        double s = 0;
        for (int k = 0; k < 2; k++)
            s += pow(x[i], p[k]);
        y[i] = s;
    }
}

KERNEL void one_copy_of_two(void)
{
    p[0] = 2, p[1] = unknown;
    for (int i = 0; i < N; i++)
        for (int k = 0; k < 2; k++)
            y[i] += pow(x[i], p[k]);
}

KERNEL void on_the_heap(void)
{
    double *weights = malloc(2 * sizeof(double));
    weights[0] = 0.1, weights[1] = 0.3;
    for (int i = 0; i < N; i++)
        for (int k = 0; k < 2; k++)
            y[i] = sqrt(fabs(x[i] + weights[k] * -0.9));
    free(weights);
}

/* A dispatch would hide the stores from the code after the loop. */
KERNEL double after_the_loop(double addend)
{
    settings.rate = 7.0 / 301, settings.step = 0.1;
    for (int i = 0; i < N; i++)
        y[i] = x[i] / (1 + x[i] * x[i]) / (3 + x[i]);
    return tanh(settings.rate) + (settings.step * -3.7 + addend);
}

KERNEL double constant_after_the_loop(void)
{
    settings.rate = -2.9, settings.step = 0.1;
    for (int i = 0; i < N; i++)
        y[i] = x[i] / (2 + x[i] * x[i]) / (3 + x[i]);
    return settings.step * settings.rate + 0.3;
}

KERNEL void clamped(void)
{
    for (int i = 0; i < N; i++)
        y[i] = cbrt(at_most(x[i], 0.1) * -2.9 + 0.3);
}

KERNEL void vectorised(void)
{
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < SHORT; j++)
            table[i][j] = (j * 1.85e-2f - 0.3f) / (1 + i);
}

/* Only the region unrolls this. */
KERNEL void unrolled_by_the_region(void)
{
    for (int i = 0; i < N; i++) {
        double s = 0;
#pragma clang loop unroll(disable)
        for (int k = -1; k < 3; k++)
            s += pow(x[i], k) * tanh(7.0 / 301 * k);
        y[i] = s;
    }
}

/* Clang works out the result for an empty loop, which has nothing to round. */
KERNEL double untouched(int n)
{
    double last = 1, other = 5;
    for (int i = 0; i < n; i++)
        y[i] = last = exp(x[i] * 0.3 + i * 1e-5), other = x[i];
    return last * other + 0.3;
}

int main(void)
{
    for (volatile int i = 0; i < N; i++)
        x[i] = (i + 1) * 1e-5;
    inlined();
    forwarded_products(), SHOW(y);
    forwarded_exponents(), SHOW(y);
    one_copy_of_two(), SHOW(y);
    on_the_heap(), SHOW(y);
    SHOW_REAL(after_the_loop(unknown)), SHOW(y);
    SHOW_REAL(constant_after_the_loop()), SHOW(y);
    clamped(), SHOW(y);
    vectorised(), SHOW(table);
    unrolled_by_the_region(), SHOW(y);
    SHOW_REAL(untouched(N)), SHOW(y);
}
