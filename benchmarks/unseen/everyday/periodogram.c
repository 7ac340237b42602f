// Looks for the period of a star in unevenly spaced measurements.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double power(int n, const double *times, const double *light, double frequency)
{
    double yc = 0, ys = 0, cc = 0, ss = 0;
    for (int i = 0; i < n; i++) {
        double c = cos(frequency * times[i]), s = sin(frequency * times[i]);
        yc += light[i] * c;
        ys += light[i] * s;
        cc += c * c;
        ss += s * s;
    }
    return yc * yc / cc + ys * ys / ss;
}

int main(void)
{
    int n = 3000, trials = 12000, best = 0;
    double *times = malloc(n * sizeof *times), *light = malloc(n * sizeof *light), *powers = malloc(trials * sizeof *powers);
    for (int i = 0; i < n; i++) {
        times[i] = 300 * drand48();
        light[i] = sin(2.7 * times[i]) + 4 * (drand48() - 0.5);
    }
    for (int k = 0; k < trials; k++)
        powers[k] = power(n, times, light, 0.001 * (k + 1));
    for (int k = 0; k < trials; k++)
        if (powers[k] > powers[best])
            best = k;
    printf("frequency %g, power %.17g\n", 0.001 * (best + 1), powers[best]);
}
