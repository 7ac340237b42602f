// Ordered effects: prints a table of integrals.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double bessel(int order, double x)
{
    double sum = 0;
    for (int i = 0; i < 400; i++) {
        double t = (i + 0.5) * M_PI / 400;
        sum += cos(order * t - x * sin(t));
    }
    return sum / 400;
}

int main(void)
{
    for (int i = 0; i < 30000; i++)
        printf("%.3f %.15f %.15f\n", i / 1e3, bessel(0, i / 1e3), bessel(1, i / 1e3));
}
