#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

static void show(const char *name, const void *data, size_t bytes)
{
    unsigned long hash = 5381;
    for (const volatile unsigned char *each = data; bytes--; each++) hash = hash * 33 + *each;
    printf("%s %016lx\n", name, hash);
}

static double *filled(size_t count, unsigned seed)
{
    volatile double *values = malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = ((seed = seed * 1103515245 + 12345) >> 8 & 1023) / 512.0;
    return (double *)values;
}

/* Enough work for a thread, in a form that only a coarse loop takes, since it writes through a pointer. */
KEEP static void heavy(double x, double *result)
{
    double sum = x;
    for (int k = 0; k < 5 + (x > 1) * 9; k++) sum = sum * 0.5 + sin(sum + k);
    *result = sum;
}

static double weigh(double x)
{
    double result[40];
    heavy(x, &result[x > 1]);
    return result[x > 1];
}
