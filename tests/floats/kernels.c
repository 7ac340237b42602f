/* Loops whose vector code would raise other flags than they do, round otherwise, or keep another NaN. */
#include "kernels.h"

#include <math.h>
#include <stdint.h>

void masked(int n, const double *x, double *y)
{
    for (int i = 0; i < n; i++) {
        double s = 0;
        for (int j = 0; j < n; j++)
            if (j != i)
                s += 1 / (x[i] - x[j]);
        y[i] = s;
    }
}

void padded(int n, const double *x, double *y)
{
    for (int i = 0; i < n; i++) {
        double s = 0;
        for (int j = 0; j < n; j++)
            s += x[j] / x[i];
        y[i] = s;
    }
}

void speculated(int n, const double *x, double *y)
{
    for (int i = 0; i < n; i++) {
        double s = 0;
        for (int j = 0; j < n; j++)
            if (x[j] > x[i])
                s += log(x[j]) / (x[j] - x[i]);
        y[i] = s;
    }
}

void rounded(int n, const double *x, double *y)
{
    for (int i = 0; i < n; i++) {
        double s = 0;
        for (int j = 0; j < n; j++)
            s += round(x[i] * x[j]) - roundf(-x[j] * i) + rint(x[i]) + (double)((uint64_t)(i * j) << 50 | j);
        y[i] = s - -(x[i] / 3);
    }
}

void product(int n, const double *x, double *y)
{
    for (int i = 0; i < n; i++) {
        double s = 0;
        for (int j = 0; j < 20; j++)
            s += x[(i + j) % n] * x[n - 1 - i];
        y[i] = s;
    }
}

void moved(int n, const double *restrict x, double *restrict y)
{
    for (int i = 0; i < n; i++)
        y[i] = sin(i + n) > 0 ? x[i] : x[n - 1 - i];
}

void whole(int n, const double *x, double *y)
{
    for (int i = 0; i < n; i++) {
        uint64_t s = i;
        for (int j = 0; j < n; j++)
            s = s * 33 ^ j;
        ((uint64_t *)y)[i] = s >> 12;
    }
}
