/* FFTs, trellises, knapsacks and grids that wrap around. */
#include "arrays.h"
#include <complex.h>

typedef struct {
    float re, im;
} pair;

KERNEL void rotating_twiddle(int n, int length, double *re, double *im, double cosine, double sine)
{
    for (int start = 0; start < n; start += length) { // always: put in tables, SIMD lanes
        double wr = 1, wi = 0;
        for (int j = start; j < start + length / 2; j++) {
            int k = j + length / 2;
            double tr = re[k] * wr - im[k] * wi, ti = re[k] * wi + im[k] * wr, next = wr * cosine - wi * sine;
            re[k] = re[j] - tr, im[k] = im[j] - ti, re[j] += tr, im[j] += ti;
            wi = wr * sine + wi * cosine, wr = next;
        }
    }
}

/* The logarithm sets errno, and only for some twiddles. */
KERNEL void computed_twiddle(size_t n, size_t half, pair *v)
{
    for (size_t start = 0; start < n; start += 2 * half) // always: put in tables, SIMD lanes
        for (size_t k = 0; k < half; k++) {
            pair w = { cosf(k * 0.1f), fmaxf(logf(20.f - k), -9) }, e = v[start + k], o = v[start + k + half];
            pair t = { o.re * w.re - o.im * w.im, o.re * w.im + o.im * w.re };
            v[start + k] = (pair){ e.re + t.re, e.im + t.im };
            v[start + k + half] = (pair){ e.re - t.re, e.im - t.im };
        }
}

KERNEL void twiddles_outermost(int n, int half, double complex *v, const double complex *w, int step)
{
    for (int k = 0; k < half; k++) // expect: SIMD lanes across k
        for (int i = k; i < n; i += 2 * half) {
            double complex t = w[k * step] * v[i + half];
            v[i + half] = v[i] - t;
            v[i] += t;
        }
}

KERNEL void trellis(int steps, const unsigned char *soft, int *metric, unsigned char (*survivor)[64])
{
    int next[64];
    for (int t = 0; t < steps; t++) { // always: SIMD lanes across s
        for (int s = 0; s < 64; s++) {
            int stay = metric[s >> 1] + (soft[t] ^ s), move = metric[2 * s & 63] + metric[(2 * s & 63) + 1] / 64;
            if (stay < move)
                next[s] = stay, survivor[t][s] = 0;
            else
                next[s] = move + 3, survivor[t][s] = 1;
        }
        memcpy(metric, next, sizeof next);
    }
}

KERNEL void change(int most, int coin, unsigned *ways)
{
    for (int sum = coin; sum <= most; sum++) // always: SIMD lanes
        ways[sum] = (ways[sum] + ways[sum - coin]) >> 1;
}

KERNEL void wrapped_by_mask(int n, const float *in, float *out)
{
    for (int i = 0; i < n; i++) // expect: threads, SIMD lanes
        for (int j = 0; j < n; j++)
            out[i * n + j] = in[((i - 1) & (n - 1)) * n + j] - in[i * n + ((j + 1) & (n - 1))];
}

KERNEL void periodic_checkerboard(int n, int m, double *u, int colour)
{
    for (int i = 0; i < n; i++) // expect: threads
        for (int j = (i + colour) % 2; j < m; j += 2)
            u[i * m + j] = u[(i ? i - 1 : n - 1) * m + j] / 2 + u[i * m + (j + 1 == m ? 0 : j + 1)] / 3;
}

// In lanes, each strip's loads would wait for the store of the strip before.
KERNEL void torus(double (*u)[64], int colour)
{
    for (int i = 0; i < 64; i++) // expect-not: SIMD lanes
        for (int j = (i + colour) % 2; j < 64; j += 2)
            u[i][j] = (u[i][(j + 1) % 64] + u[i][(j + 63) % 64] + u[(i + 1) % 64][j]) / 4;
}

KERNEL void scratch_in_pairs(int n, int m, float *rows, float *scratch)
{
    for (int r = 0; r < n; r++) { // expect: private copies of scratch
        for (int i = 0; i < m / 2; i++) {
            scratch[2 * i] = rows[r * m + i] + rows[r * m + m / 2 + i];
            scratch[2 * i + 1] = rows[r * m + i] - rows[r * m + m / 2 + i];
        }
        for (int i = 0; i < m; i++)
            rows[r * m + i] = scratch[i];
    }
}

KERNEL void sparse_product(int n, int width, const int *start, const int *column, const double *value, double *out)
{
    for (int i = 0; i < n; i++) // expect: threads, an inspection
        for (int e = start[i]; e < start[i + 1]; e++)
            for (int f = start[column[e] & 63]; f < start[(column[e] & 63) + 1]; f++)
                out[i * width + column[f] % width] += value[e] * value[f];
}

/* Infinite products take the slow path of complex multiplication. */
static void with_infinities(int n, int half)
{
    a[6] = a[7] = a[2 * half + 10] = a[2 * half + 11] = INFINITY;
    twiddles_outermost(n, half, (double complex *)a, (double complex *)b, n % 3 + 1);
    for (volatile int i = 0; i < CELLS; i++)
        a[i] = isnan(a[i]) ? 7 : a[i];
}

/* A negative column lies in the row before. */
static void with_rows(int n, int m, int first_column)
{
    for (volatile int i = 0; i < 200; i++)
        q[i] = 9 * i;
    p[0] = first_column;
    sparse_product(n, m, q, p, a, c + m);
}

int main(void)
{
    RUN(rotating_twiddle(n * 100, m, a, b, 0.8, 0.6));
    RUN(computed_twiddle(n * 100, m, (pair *)x));
    RUN(with_infinities(n * m * 2 / (n % 2 + 1), m));
    RUN(trellis(n, bytes, p, (void *)more_bytes));
    RUN(change(n * 100, m, (unsigned *)p); change(n * 100, n % 17 + 8, (unsigned *)q));
    RUN(wrapped_by_mask(n, x, y));
    RUN(periodic_checkerboard(n, m, a, n / 64 % 2); periodic_checkerboard(n + 1, m, b, 0));
    RUN(torus((void *)a, n % 2));
    RUN(scratch_in_pairs(n, m, x, y));
    RUN(with_rows(n, m, 3); with_rows(n, m, -64));
}
