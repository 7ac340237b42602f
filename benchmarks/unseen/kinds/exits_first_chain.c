// Early exits: the first number whose Collatz chain is longer than a limit.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int chain(uint64_t n)
{
    int steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

int main(void)
{
    for (uint64_t n = 1; n < 100000000; n++)
        if (chain(n) > 560) {
            printf("%llu\n", (unsigned long long)n);
            return 0;
        }
    return 1;
}
