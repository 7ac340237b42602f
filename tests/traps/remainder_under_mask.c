// Trap: LLVM's vectoriser leaves out a remainder when a vector's first lane is off, and reads a wrong row.
// flags: -mavx2
#include "trap.h"

#define CLAMPED(n) (((n) > 1 ? (n) : 1) < 130 ? ((n) > 1 ? (n) : 1) : 130)

KERNEL static float *filled(size_t count)
{
    static float cells[130 * 130];
    FILL_REALS(cells, count, 1);
    return cells;
}

KERNEL void checkerboard(const int *size)
{
    int h = CLAMPED(*size), w = CLAMPED(*size);
    float *u = filled(h * w);
    for (int c = 0; c < 2; c++)
        for (int i = 0; i < h; i++)
            for (int j = 0; j < w; j++)
                if ((i + j) % 2 == c)
                    u[i * w + j] = u[(i + h - 1) % h * w + j] / 3 + u[i * w + (j + 1) % w] / 2 + 1;
    show("u", u, h * w * sizeof *u);
}

int main(void)
{
    for (volatile int size = 7; size < 130; size += 40)
        checkerboard(&(int){ size });
}
