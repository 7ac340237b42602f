// Interpolates rain gauges onto a grid by inverse distance.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct gauge { float x, y, millimetres; };

int main(void)
{
    int count = 900, side = 700;
    struct gauge *gauges = malloc(count * sizeof *gauges);
    float **map = malloc(side * sizeof *map);
    for (int i = 0; i < count; i++)
        gauges[i] = (struct gauge){ side * drand48(), side * drand48(), 30 * drand48() };
    for (int y = 0; y < side; y++)
        map[y] = malloc(side * sizeof **map);
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            float sum = 0, weights = 0;
            for (int i = 0; i < count; i++) {
                float dx = gauges[i].x - x, dy = gauges[i].y - y, weight = 1 / (dx * dx + dy * dy + 0.01f);
                sum += weight * gauges[i].millimetres;
                weights += weight;
            }
            map[y][x] = sum / weights;
        }
    double total = 0;
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++)
            total += map[y][x];
    printf("%.17g\n", total);
}
