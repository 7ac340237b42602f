// Waves in a square basin, by the Lax-Friedrichs scheme.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { int n; double *h, *u, *v; } Water;

static Water basin(int n) { return (Water){ n, calloc(n * n, 8), calloc(n * n, 8), calloc(n * n, 8) }; }

static void step(const Water *old, Water *new, double k)
{
    int n = old->n;
    for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++) {
            int at = y * n + x, e = at + 1, w = at - 1, s = at + n, t = at - n;
            const double *h = old->h, *u = old->u, *v = old->v;
            new->h[at] = (h[e] + h[w] + h[s] + h[t]) / 4 - k * (u[e] - u[w] + v[s] - v[t]);
            new->u[at] = (u[e] + u[w] + u[s] + u[t]) / 4 -
                         k * (u[e] * u[e] / h[e] - u[w] * u[w] / h[w] + 4.9 * (h[e] * h[e] - h[w] * h[w]));
            new->v[at] = (v[e] + v[w] + v[s] + v[t]) / 4 -
                         k * (v[s] * v[s] / h[s] - v[t] * v[t] / h[t] + 4.9 * (h[s] * h[s] - h[t] * h[t]));
        }
}

int main(void)
{
    int n = 500;
    Water a = basin(n), b = basin(n);
    for (int i = 0; i < n * n; i++)
        a.h[i] = b.h[i] = 1 + 0.3 * exp(-hypot(i % n - 150, i / n - 200) / 20);
    for (int t = 0; t < 1000; t++) {
        step(&a, &b, 0.04);
        Water swap = a;
        a = b;
        b = swap;
    }
    double volume = 0;
    for (int i = 0; i < n * n; i++)
        volume += a.h[i];
    printf("%.17g %.17g\n", volume, a.u[n * 210 + 170]);
}
