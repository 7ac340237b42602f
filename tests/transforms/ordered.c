/* Independent work that is cut away from what must stay in order. */
#include "arrays.h"

typedef struct {
    double x, y, mass, fx, fy;
} Body;

KERNEL void both_of_each_pair(int n, Body *body)
{
    for (int i = 0; i < n; i++) // expect: SIMD lanes
        for (int j = i + 1; j < n; j++) {
            double dx = body[j].x - body[i].x, dy = body[j].y - body[i].y, r = dx * dx + dy * dy + 1;
            double f = body[i].mass * body[j].mass / (r * sqrt(r));
            body[i].fx += f * dx, body[i].fy += f * dy;
            body[j].fx -= f * dx, body[j].fy -= f * dy;
        }
}

KERNEL void pairs_that_move(int n, Body *body)
{
    for (int i = 0; i < n; i++)
        for (int j = i + 1; j < n; j++) {
            double dx = body[j].x - body[i].x, f = body[j].mass / sqrt(dx * dx + 1);
            body[j].fx -= f * dx;
            body[i].x += f / 64;
            body[j].fy += f * body[i].x;
        }
}

static int is_prime(int n)
{
    if (n < 2)
        return 0;
    for (int d = 2; d * d <= n; d++)
        if (n % d == 0)
            return 0;
    return 1;
}

KERNEL int keep_primes(int n, const int *in, int *restrict out)
{
    int count = 0;
    for (int i = 0; i < n; i++) // expect: threads
        if (is_prime(in[i] * 101 + i))
            out[count++] = i;
    return count;
}

KERNEL int keep_by_count(int n, const int *in, int *restrict out)
{
    int count = 0;
    for (int i = 0; i < n; i++) // expect-not: threads
        if (is_prime(in[i] * 101 + count))
            out[count++] = i;
    return count;
}

/* A sum that gets no term must stay as it was, even if that is -0.0 or a subnormal. */
KERNEL void behind_a_cut_off(int n, float limit, const float *px, const float *py, float *force)
{
    float fx = force[0], fy = force[1];
    for (int j = 0; j < n; j++) { // expect: SIMD lanes
        float dx = px[j] - 0.1f, dy = py[j] + 0.2f, r = dx * dx + dy * dy;
        if (r >= limit)
            continue;
        float f = 1 / ((r + 0.1f) * (r + 0.3f)) - r * (0.3f + r * (0.2f + r * 0.7f));
        fx += f * dx;
        fy -= f / (2 + dy);
    }
    force[0] = fx, force[1] = fy;
}

/* The corners of an element pass through a local array, which nothing reads afterwards, or does. */
#define AREAS \
    for (int e = 0; e < n; e++) { \
        for (int k = 0; k < 8; k++) \
            own[k] = height[corners[e * 8 + k]]; \
        for (int k = 0; k < 8; k++) \
            out[e] += own[k] / (2 + own[7 - k]); \
    }

KERNEL void scratch_corners(int n, const int *corners, const double *height, double *out)
{
    double own[8];
    AREAS // expect: threads
}

KERNEL double kept_corners(int n, const int *corners, const double *height, double *out)
{
    double own[8] = { 1, 2, 3 };
    AREAS
    return own[2];
}

int main(void)
{
    const float starts[] = { -0.0f, 0.0f, 1e-42f, 5 };
    RUN(for (volatile int k = 0; k < 8; k++) {
        z[2 * k] = z[2 * k + 1] = starts[k / 2];
        behind_a_cut_off(n * m, k % 2 * 0.6f, x, y, z + 2 * k);
    });
    RUN(scratch_corners(n * m / 4, p, a, b); result = kept_corners(n * m / 4, p, a, c));
    RUN(both_of_each_pair(n * 3, (Body *)memcpy(c, a, sizeof a)));
    RUN(pairs_that_move(n, (Body *)memcpy(c, a, sizeof a)));
    RUN(result = keep_primes(n * m, p, q));
    RUN(result = keep_by_count(n * m, p, q));
}
