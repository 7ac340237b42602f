// Trap: a store gives allocated memory a new type, so it may overwrite what earlier iterations read as another.
#include "trap.h"
#include <math.h>

enum { N = 60000, WIDTH = 200 };
typedef struct { float x, y; } narrow;
typedef struct { double length, angle; } wide;
typedef struct link { struct link *next; long weight; } link;

KERNEL void widen(double *d, const float *s, long n) { for (long i = n - 1; i >= 0; i--) d[i] = sqrt(s[i]); }
KERNEL void to_pcm(short *d, const float *s, long n) { for (long i = 0; i < n; i++) d[i] = lrintf(s[i]); }

KERNEL void structs(void *buffer, long n)
{
    const narrow *s = buffer;
    wide *d = buffer;
    for (long i = n - 1; i >= 0; i--) {
        float x = s[i].x, y = s[i].y;
        d[i].length = hypot(x, y), d[i].angle = atan2(y, x);
    }
}

KERNEL void gathered(double *d, const float *s, const int *at, long n)
{
    for (long i = 0; i < n; i++)
        d[n - 1 - i] = cbrt(s[at[i]]);
}

KERNEL void rows(short **d, float **s, int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < WIDTH; j++)
            d[i][j] = lrintf(s[i][j]);
}

KERNEL void two_outputs(float *first, int *second, long n)
{
    for (long i = 0; i < n; i++)
        first[i + 5000] = cbrt(i), second[i] = lrint(sqrt(i));
}

KERNEL static double root_of(const float *s, long i) { return cbrt(s[i]) + log(s[i] + 1); }
KERNEL void through_a_call(double *d, const float *s, long n)
{
    for (long i = 0; i < n; i++)
        d[n - 1 - i] = root_of(s, n - 1 - i);
}

KERNEL void chased(double *d, const link *links, long n)
{
    for (long i = 0; i < n; i++) {
        long total = 0;
        for (const link *at = links + i; at; at = at->next)
            total += at->weight;
        d[i] = cbrt(total);
    }
}

KERNEL void searched(short *d, const float *s, long n)
{
    for (long i = 0; i < n; i++) {
        long at = i;
        while (at < n - 1 && s[at] < 990)
            at++;
        d[i] = lrintf(s[at]) + at % 7;
    }
}

KERNEL void searched_in_a_nest(short *d, const float *s, long height, long width)
{
    for (long i = 1; i < height; i++)
        for (long j = 2; j < width; j++) {
            long at = i * width + j;
            while (at < N - 1 && s[at] < 990)
                at++;
            d[i * width + j] = lrintf(s[at]) + at % 7 + j;
        }
}

// No check can tell how far these steps lead, so the stores must stay in order.
KERNEL void hopped_in_a_nest(short *d, const float *s, long height, long width)
{
    for (long i = 1; i < height; i++)
        for (long j = 2; j < width; j++) {
            long at = i * width + j;
            while (at < N - 1 && s[at] < 990)
                at += 1 + (long)s[at] / 500;
            d[i * width + j] = lrintf(s[at]) + at % 7 + j;
        }
}

KERNEL void header_overwritten(void *buffer, long n)
{
    for (long i = 0; i < n; i++) {
        *(int *)buffer = i;
        ((float *)buffer)[n - 1 - i] = cbrt(i);
    }
}

int main(void)
{
    char *buffer = calloc(N, sizeof(wide));
    int *at = malloc(N * sizeof(int));
    short *short_rows[N / WIDTH];
    float *float_rows[N / WIDTH];
    volatile long n = N;
#define CHECK(call) FILL_WHOLES((float *)buffer, 2 * N, 1000); call; show(#call, buffer, N * sizeof(wide))
    void *b = buffer;
    CHECK(widen(b, b, n));
    CHECK(to_pcm(b, b, n));
    CHECK(structs(b, n));
    for (volatile int i = 0; i < N; i++)
        at[i] = N - 1 - i;
    CHECK(gathered(b, b, at, n));
    for (volatile int i = 0; i < N / WIDTH; i++)
        short_rows[i] = (short *)b + i * WIDTH, float_rows[i] = (float *)b + i * WIDTH;
    CHECK(rows(short_rows, float_rows, n / WIDTH));
    CHECK(two_outputs(b, b, n));
    CHECK(through_a_call(b, b, n));
    CHECK(searched(b, b, n));
    CHECK(searched_in_a_nest(b, b, n / WIDTH, WIDTH - 3));
    CHECK(hopped_in_a_nest(b, b, n / WIDTH, WIDTH - 3));
    CHECK(header_overwritten(b, n));
    for (volatile int i = 0; i < N; i++)
        ((link *)b)[i] = (link){ i % 8 == 7 ? NULL : (link *)b + i + 1, noise(i) };
    chased(b, b, n);
    show("chased", b, N * sizeof(double));
}
