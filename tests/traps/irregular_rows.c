// Trap: sparse rows whose offsets go backwards, a product that feeds itself, and subscripts and row pointers that the loop rewrites.
#include "trap.h"

#include <sys/mman.h>

enum { N = 20000, WIDTH = 4 };
static int start[N + 1], column[N * WIDTH], next[N];
static uint32_t value[N * WIDTH], x[N], y[N], *rows[N];

KERNEL void multiply(int n, const uint32_t *from, uint32_t *to)
{
    for (int i = 0; i < n; i++) {
        uint32_t sum = 1;
        for (int e = start[i]; e < start[i + 1]; e++)
            sum += value[e] * from[column[e]];
        to[i] = sum;
    }
}

KERNEL void scale_rows(int n)
{
    for (int i = 0; i < n; i++)
        for (int e = start[i]; e < start[i + 1]; e++)
            value[e] = value[e] * 3 + (uint32_t)i;
}

KERNEL void jump_pointers(int n, int *to, const int *index)
{
    for (int i = 0; i < n; i++)
        to[index[i]] = (int)(noise((uint32_t)i) % N);
}

KERNEL void rewire_rows(int n)
{
    for (int i = 0; i < n - 1; i++) {
        for (int j = 0; j < WIDTH; j++)
            rows[i][j] = noise(rows[i][j]);
        if (rows[i][0] % 3 == 0)
            rows[i + 1] = rows[i];
    }
}

/* A guard can only bound the rows that these use, and the table ends where its page does. */
KERNEL void even_rows(int m, uint32_t **to, uint32_t **from)
{
    for (long i = 0; i < 43; i++)
        for (int j = 0; j < m; j++)
            to[i][j] = noise(from[i & ~1][j]);
}

KERNEL void spaced_rows(int n, int m, uint32_t **to, uint32_t **from)
{
    for (long i = 0; i < n; i++)
        for (long j = 2 * i; j < m; j++)
            to[i][j] = noise(from[4 * i][j]);
}

static uint32_t **table_of(int count, uint32_t *cells)
{
    char *pages = mmap(0, 2 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + (1 << 16), 1 << 16, PROT_NONE);
    uint32_t **table = (uint32_t **)(pages + (1 << 16)) - count;
    for (volatile int i = 0; i < count; i++)
        table[i] = cells + i % 100 * 200;
    return table;
}

int main(void)
{
    FILL_WHOLES(column, N * WIDTH, N);
    FILL_WHOLES(value, N * WIDTH, 1000);
    FILL_WHOLES(x, N, 77);
    for (volatile int i = 0; i < N; i++)
        start[i + 1] = (i + 1) * WIDTH - i % 3, next[i] = i * 7 % N, rows[i] = value + i * WIDTH;
    multiply(N, x, y);
    multiply(N, y, y);
    scale_rows(N);
    start[N / 2] = 5;
    scale_rows(N);
    jump_pointers(N, column, next);
    jump_pointers(N, next, next);
    rewire_rows(N);
    static volatile int width = 200;
    even_rows(width, table_of(43, y), table_of(43, x));
    SHOW(y);
    spaced_rows(width, width, table_of(100, y), table_of(397, x));
    SHOW(y);
    SHOW(next);
    SHOW(column);
    SHOW(value);
}
