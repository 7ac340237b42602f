// Ordered effects: tracks deposit their energy on a grid of cells.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double dose[256][256];

int main(void)
{
    for (int track = 0; track < 60000; track++) {
        double angle = track * 2.399963, x = 128, y = 128, energy = 1 + track % 17;
        for (int step = 0; step < 120; step++) {
            angle += 0.05 * sin(x * y);
            x += cos(angle);
            y += sin(angle);
            double lost = energy * (1 - exp(-0.02 / sqrt(energy)));
            dose[(int)y][(int)x] += lost;
            energy -= lost;
        }
    }
    for (int y = 0; y < 256; y += 8)
        printf("%.17g\n", dose[y][y / 2 + 60]);
}
