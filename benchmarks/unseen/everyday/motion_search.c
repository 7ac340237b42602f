// Finds where each block of one video frame has moved in the next.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 1280, HEIGHT = 720, BLOCK = 16, REACH = 24 };
static uint8_t before[HEIGHT][WIDTH], after[HEIGHT][WIDTH];

static int difference(int x, int y, int dx, int dy)
{
    int sum = 0;
    for (int j = 0; j < BLOCK; j++)
        for (int i = 0; i < BLOCK; i++)
            sum += abs(after[y + j][x + i] - before[y + dy + j][x + dx + i]);
    return sum;
}

int main(void)
{
    for (int frame = 1; frame <= 5; frame++) {
        for (int y = 0; y < HEIGHT; y++)
            for (int x = 0; x < WIDTH; x++) {
                before[y][x] = x * x / 97 + y * x / 31;
                after[y][x] = (x + frame) * (x + frame) / 97 + (y + 2) * (x + frame) / 31;
            }
        long moved = 0;
        for (int y = 2 * BLOCK; y < HEIGHT - 3 * BLOCK; y += BLOCK)
            for (int x = 2 * BLOCK; x < WIDTH - 3 * BLOCK; x += BLOCK) {
                int least = 1 << 30, way = 0;
                for (int dy = -REACH; dy <= REACH; dy++)
                    for (int dx = -REACH; dx <= REACH; dx++) {
                        int d = difference(x, y, dx, dy);
                        if (d < least)
                            least = d, way = 100 * dy + dx;
                    }
                moved += way;
            }
        printf("%d %ld\n", frame, moved);
    }
}
