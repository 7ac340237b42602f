// Recursion: counts the walks on a grid that never meet themselves.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char visited[48][48];

static long walks(int x, int y, int steps)
{
    if (visited[y][x])
        return 0;
    if (steps == 0)
        return 1;
    visited[y][x] = 1;
    long count = walks(x + 1, y, steps - 1) + walks(x - 1, y, steps - 1) + walks(x, y + 1, steps - 1) +
                 walks(x, y - 1, steps - 1);
    visited[y][x] = 0;
    return count;
}

int main(void) { printf("%ld\n", walks(24, 24, 17)); }
