// The records beside this file were written for it by an earlier release, from injected times.
#include <math.h>

void product(int n, const double *a, const double *b, double *c)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

void distances(int n, int m, const float *restrict x, float *restrict out)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < m; k++)
                sum += fabsf(x[i * m + k] - x[j * m + k]);
            out[i * n + j] = sum > 1 ? sqrtf(sum) : sum;
        }
}
