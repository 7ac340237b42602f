// A periodic checkerboard: relaxes a potential on a torus.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 512 };
static double potential[N][N], charge[N][N];

int main(void)
{
    for (int i = 0; i < 200; i++)
        charge[rand() % N][rand() % N] = i % 2 ? 1 : -1;
    for (int sweep = 0; sweep < 2400; sweep++)
        for (int y = 0; y < N; y++)
            for (int x = (y + sweep) % 2; x < N; x += 2)
                potential[y][x] = (potential[y][(x + 1) % N] + potential[y][(x + N - 1) % N] + potential[(y + 1) % N][x] +
                                   potential[(y + N - 1) % N][x] + charge[y][x]) / 4;
    printf("%.17g %.17g\n", potential[17][300], potential[400][5]);
}
