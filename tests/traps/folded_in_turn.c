// Trap: clang works out a call only once an earlier result has fixed the operands.
#include "trap.h"
#include <math.h>

enum { N = 40000 };
double x[N], y[N], w[4];
struct { int terms; } settings;

static int power_of_two(double exponent) { return exp2(exponent); }
static double scaled(double a, double b) { return a * b + 1; }

static inline __attribute__((always_inline)) void add_powers(int terms)
{
    w[0] = 8, w[1] = 10;
    for (int i = 0; i < N; i++) {
        double s = 0;
        for (int k = 0; k < terms; k++)
            s += pow(w[k], x[i]);
        y[i] = s;
    }
}

KERNEL void trip_count_from_a_call(void) { add_powers(power_of_two(1)); }
KERNEL void trip_count_from_a_product(void) { add_powers(scaled(0.5, 2)); }

KERNEL void subscript_from_a_product(void)
{
    w[0] = 3, w[1] = 5, w[2] = 8;
    double base = w[(int)scaled(0.25, 4)];
    for (int i = 0; i < N; i++)
        y[i] = pow(base, x[i]);
}

KERNEL void branch_on_a_product(double *other)
{
    w[0] = 8;
    if (scaled(0.25, 8) > 4)
        *other = 1;
    double base = w[0];
    for (int i = 0; i < N; i++)
        y[i] = pow(base, x[i]);
}

/* The bound comes from memory, where a dispatch could hide it. */
KERNEL void stored_trip_count(void)
{
    settings.terms = 4;
    for (int i = 0; i < N; i++)
        y[i] = x[i] / (3 + x[i]) / (1 + x[i]);
    for (int i = 0; i < N; i++)
        for (int k = 0; k < settings.terms; k++)
            y[i] += pow(8 + k, x[i]);
}

int main(void)
{
    for (volatile int i = 0; i < N; i++)
        x[i] = (i + 1) * 1e-4;
    trip_count_from_a_call(), SHOW(y);
    trip_count_from_a_product(), SHOW(y);
    subscript_from_a_product(), SHOW(y);
    branch_on_a_product(w + 3), SHOW(y);
    stored_trip_count(), SHOW(y);
}
