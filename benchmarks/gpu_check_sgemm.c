// Naive fp32 products, for the GPU check. Usage: sgemm N. It prints the seconds of one product with its copies,
// and then without: what each further product adds to a chain whose matrices stay on the device.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline void multiply(int n, const float *a, const float *b, float *c)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

__attribute__((noinline)) void once(int n, const float *a, const float *b, float *c) { multiply(n, a, b, c); }

__attribute__((noinline)) void chain(int n, int pairs, float *a, const float *b, float *c)
{
    for (int pair = 0; pair < pairs; pair++) {
        multiply(n, a, b, c);
        multiply(n, c, b, a);
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int argc, char **argv)
{
    enum { MORE_PAIRS = 10 };
    int n = argc > 1 ? atoi(argv[1]) : 4096;
    float *a = malloc(sizeof *a * n * n), *b = malloc(sizeof *b * n * n), *c = malloc(sizeof *c * n * n);
    for (int i = 0; i < n * n; i++)
        a[i] = rand() / (float)RAND_MAX, b[i] = 2.0f / n * (rand() / (float)RAND_MAX);
    double best[3] = { 1e30, 1e30, 1e30 };
    for (int trial = 0; trial < 9; trial++) {
        double start = now();
        if (trial % 3)
            chain(n, trial % 3 == 1 ? 1 : 1 + MORE_PAIRS, a, b, c);
        else
            once(n, a, b, c);
        double seconds = now() - start;
        best[trial % 3] = seconds < best[trial % 3] ? seconds : best[trial % 3];
    }
    printf("%.9f %.9f\n", best[0], (best[2] - best[1]) / (2 * MORE_PAIRS));
    return 0;
}
