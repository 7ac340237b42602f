/* Makes a million calls that are too small for the region, and prints how often the runtime read the clock. */
#include <stdio.h>
#include <time.h>

static long readings;

int clock_gettime(clockid_t clock, struct timespec *now)
{
    *now = (struct timespec){ 0, ++readings };
    return 0;
}

double a[1 << 20], b[1 << 20];
volatile int length = 8;

__attribute__((noinline)) void divide(int n)
{
    for (int i = 0; i < n; i++)
        a[i] = 1 / (b[i] + 2) + a[i] / 3;
}

int main(void)
{
    for (int call = 0; call < 1000000; call++)
        divide(length);
    printf("%ld\n", readings);
}
