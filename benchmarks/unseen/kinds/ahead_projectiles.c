// A sequential part ahead: random shots, each followed through the air.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    int hits = 0;
    double range = 0;
    for (int shot = 0; shot < 30000; shot++) {
        double vx = 40 + 10 * drand48(), vy = 30 + 10 * drand48(), wind = 4 * drand48() - 2, x = 0, y = 1;
        while (y > 0) {
            double drag = 0.004 * sqrt((vx - wind) * (vx - wind) + vy * vy);
            vx -= 0.004 * drag * (vx - wind);
            vy -= 0.004 * (drag * vy + 9.81);
            x += 0.004 * vx;
            y += 0.004 * vy;
        }
        hits += fabs(x - 180) < 5;
        range += x;
    }
    printf("%d %.17g\n", hits, range);
}
