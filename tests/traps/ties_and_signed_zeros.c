// Trap: minima and maxima tie between -0.0 and +0.0, between positions, and with NaNs; a sum of -0.0 stays negative.
#include "trap.h"
#include <math.h>

enum { N = 1 << 17, SIDE = 64 };
static double a[N], rectified[N], sums[SIDE];

KERNEL void extremes(int n, const double *x)
{
    double first = x[0], last = x[0], unordered = x[0];
    int first_at = 0, last_at = 0, down_at = -1;
    for (int i = 1; i < n; i++)
        if (x[i] < first)
            first = x[i], first_at = i;
    for (int i = 1; i < n; i++)
        if (x[i] <= last)
            last = x[i], last_at = i;
    for (int i = 1; i < n; i++)
        unordered = unordered < x[i] ? unordered : x[i];
    double down = 9, plain = 9;
    for (int i = n - 1; i >= 0; i--)
        if (x[i] < down)
            down = x[i], down_at = i;
    for (int i = 0; i < n; i++)
        plain = x[i] < plain ? x[i] : plain;
    printf("%a %d %a %d %a %a %d %a\n", first, first_at, last, last_at, unordered, down, down_at, plain);
}

KERNEL void add_some(int n, const double *x)
{
    for (int j = 0; j < SIDE; j++) {
        double sum = -0.0;
        for (int i = 0; i < n / SIDE; i++)
            if (x[i * SIDE + j] > 4.5 + j % 2)
                sum += x[i * SIDE + j];
        sums[j] = sum;
    }
}

KERNEL void rectify(int n, const double *restrict x, double *restrict out)
{
    for (int i = 0; i < n; i++)
        out[i] = fmax(x[i], 0) / 3;
    printf("%a %a\n", out[1007], out[1008]);
}

int main(void)
{
    for (volatile int i = 0; i < N; i++)
        a[i] = 1 + noise(i) % 5;
    extremes(N, a);
    add_some(N, a);
    SHOW(sums);
    for (volatile int pass = 0; pass < 4; pass++) {
        a[1007] = a[N - 1000] = pass & 1 ? 0.0 : -0.0;
        a[1008] = a[N / 2] = pass & 2 ? 0.0 : -0.0;
        extremes(N, a);
        rectify(N, a, rectified);
    }
    a[N - 500] = a[N / 2 + 1] = NAN;
    extremes(N, a);
    a[0] = NAN;
    extremes(N, a);
}
