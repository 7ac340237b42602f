// Shortens a round of deliveries by always making the best 2-opt move.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { float x, y; } Stop;

static float between(Stop a, Stop b) { return sqrtf((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y)); }

int main(void)
{
    int n = 700, moves = 0;
    Stop *round = malloc((n + 1) * sizeof *round);
    for (int i = 0; i < n; i++)
        round[i] = (Stop){ rand() % 10000, rand() % 10000 };
    round[n] = round[0];
    for (;; moves++) {
        float best = 0.01f;
        int from = -1, to = -1;
        for (int i = 0; i < n - 2; i++)
            for (int j = i + 2; j < n; j++) {
                float gain = between(round[i], round[i + 1]) + between(round[j], round[j + 1]) -
                             between(round[i], round[j]) - between(round[i + 1], round[j + 1]);
                if (gain > best)
                    best = gain, from = i + 1, to = j;
            }
        if (from < 0)
            break;
        for (; from < to; from++, to--) {
            Stop swap = round[from];
            round[from] = round[to];
            round[to] = swap;
        }
    }
    double length = 0;
    for (int i = 0; i < n; i++)
        length += between(round[i], round[i + 1]);
    printf("%d moves, %.17g\n", moves, length);
}
