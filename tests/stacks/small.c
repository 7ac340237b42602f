/* Prints how much stack each loop uses. The stack is filled with a pattern first. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline))

enum { N = 3000, STACK_BYTES = 8 << 20, PATTERN = 0x5a };
double out[N], a[64][64], b[64][64], c[64][64];
volatile int length = 8, depth = 5000;

KERNEL void *variable_length(void *unused)
{
    int d = length;
    for (int i = 0; i < N; i++) {
        double p[d], q[d], r[d], s = 0;
        for (int k = 0; k < d; k++) p[k] = sin(i + k);
        for (int k = 0; k < d; k++) q[k] = p[d - 1 - k] * 2;
        for (int k = 0; k < d; k++) r[k] = p[k] + q[d - 1 - k];
        for (int k = 0; k < d; k++) s += r[d - 1 - k] * q[k];
        out[i] = s;
    }
    return unused;
}

KERNEL void *allocated(void *unused)
{
    int d = length;
    for (int i = 0; i < N; i++) {
        double *p = malloc(d * sizeof *p), *q = calloc(5000, sizeof *q);
        for (int k = 0; k < d; k++) p[k] = sin(i + k);
        for (int k = 0; k < d; k++) q[k * 9] = p[d - 1 - k];
        out[i] = q[i % d * 9];
        free(p), free(q);
    }
    return unused;
}

/* The original loop's array is in the function's frame, whether or not that loop runs. */
KERNEL void *fixed_length(void *unused)
{
    int d = length;
    for (int i = 0; i < N; i++) {
        double p[6000];
        for (int k = 0; k < d; k++) p[k] = sin(i + k);
        out[i] = p[i % d];
    }
    return unused;
}

KERNEL void *many_sums(void *unused)
{
    long s0 = 0, s1 = 0, s2 = 0, s3 = 0, s4 = 0, s5 = 0, s6 = 0, s7 = 0, s8 = 0, s9 = 0;
    for (int i = 0; i < N; i++) {
        long v = sin(i) * 1000;
        s0 += v, s1 += v / 3, s2 += v / 5, s3 += v / 7, s4 += v / 9;
        s5 ^= v, s6 ^= v / 3, s7 ^= v / 5, s8 ^= v / 7, s9 ^= v / 9;
    }
    out[5] = s0 * s1 + s2 * s3 + s4 * s5 + s6 * s7 + s8 * s9;
    return unused;
}

KERNEL void *packed(void *unused)
{
    int n = length * 8;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i][j] += a[i][k] * b[j][k];
    return unused;
}

KERNEL void descend(int level, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = sin(out[i] + level);
    if (level)
        descend(level - 1, 2), length = 8;
}

KERNEL void *recursive(void *unused) { return descend(depth, N), unused; }

/* Clang turns this recursion into a loop. */
KERNEL void repeat(int level, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = sin(out[i] + level);
    if (level)
        repeat(level - 1, 2);
}

KERNEL void *tail_recursive(void *unused) { return repeat(depth, N), unused; }

static void measure(const char *name, void *(*kernel)(void *))
{
    char *stack = memset(aligned_alloc(4096, STACK_BYTES), PATTERN, STACK_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    pthread_create(&thread, &attributes, kernel, NULL);
    pthread_join(thread, NULL);
    volatile int unused = 0;
    while (stack[unused] == PATTERN)
        unused++;
    printf("%s %d %a\n", name, STACK_BYTES - unused, out[5]);
    free(stack);
}

#define MEASURE(kernel) measure(#kernel, kernel)

int main(void)
{
    MEASURE(variable_length);
    MEASURE(allocated);
    MEASURE(fixed_length);
    MEASURE(many_sums);
    MEASURE(packed);
    MEASURE(recursive);
    MEASURE(tail_recursive);
}
