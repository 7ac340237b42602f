// Trap: libm in SIMD lanes: special arguments, errno from the last lane that sets it, masks, and few lanes.
// flags: -march=native
#include "trap.h"
#include <errno.h>
#include <math.h>

enum { N = 20011 };
static float x[N], y[N];
static double a[N], b[N];

KERNEL static void floats(int n)
{
    for (int i = 0; i < n; i++)
        y[i] = i % 3 ? expf(x[i] * 30) + sinf(x[i] * 200) : powf(x[i] + 1, x[i] * 9);
}

KERNEL static void doubles(int n)
{
    for (int i = 0; i < n; i++)
        b[i] = exp(a[i] * 300) * cos(a[i] * 50) + pow(2.5, a[i]);
}

/* The lanes that skip a call hold arguments for which it would set errno. */
KERNEL static void masked(int n)
{
    for (int i = 0; i < n; i++)
        if (a[i] > 0)
            b[i] = log(a[i]) + logf((float)a[i] + 0x1p-100f);
}

KERNEL static void pairs_of_columns(int n)
{
    for (int i = 0; i < n / 2; i++)
        for (int j = 0; j < 2; j++)
            b[2 * i + j] = sin(a[2 * i + j]) + cosf(x[i]);
}

int main(void)
{
    static const double special[] = { 0.25, 0, -0.0, -1, -7.5, 1e-42, 1e-310, 40, -40, 1e30, INFINITY, -INFINITY };
    void (*volatile const kernels[])(int) = { floats, doubles, masked, pairs_of_columns };
    enum { KINDS = sizeof special / sizeof *special };
    for (volatile int round = 0; round < 4 * KINDS; round++) {
        FILL_REALS(x, N, round);
        FILL_REALS(a, N, round + 99);
        const int n = N - round, places[] = { 0, n / 2, n / 2 + 1, n - 2, n - 1 };
        for (volatile int which = 0; which < 5 && round >= 4; which++)
            a[places[which]] = x[places[which]] = (float)special[(round / 4 + which) % KINDS];
        a[7] = special[round / 4];
        errno = EILSEQ;
        kernels[round % 4](n);
        printf("errno %d\n", errno);
        for (volatile int i = 0; i < N; i++)
            y[i] = isnan(y[i]) ? 7 : y[i], b[i] = isnan(b[i]) ? 7 : b[i];
        SHOW(y), SHOW(b);
    }
}
