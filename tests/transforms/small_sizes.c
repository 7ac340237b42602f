/* Short nests whose size is only known at run time. The version for the likely size must not take another. */
#include "arrays.h"

static int width = 9, rank = 3;
typedef struct {
    int count;
    double weights[4];
} Filter;

KERNEL double small_product(double (*to)[9], double (*left)[9], double (*right)[9])
{
    double last = 0;
    for (int i = 0; i < width; i++) // host: its size is 9
        for (int j = 0; j <= width - 1; j++)
            to[i][j] = last = left[i][j] * right[j][i] + last / 2;
    return last;
}

/* The bound changes while the nest runs. */
KERNEL double shrinking(double (*to)[9], int *bound)
{
    double last = 1;
    for (int i = 0; i < width; i++) // expect-not: its size is
        for (int j = 0; j < width; j++) {
            to[i][j] = last = to[i][j] + last / 2;
            *bound -= last > 1.2;
        }
    return last;
}

KERNEL double shrinking_by_bytes(double (*to)[9], unsigned char *bound)
{
    double last = 1;
    for (int i = 0; i < width; i++) // expect-not: its size is
        for (int j = 0; j < width; j++) {
            to[i][j] = last = to[i][j] + last / 2;
            *bound -= last > 1.2;
        }
    return last;
}

KERNEL void shortest_rows(double (*to)[3], double (*left)[3], double (*right)[3])
{
    for (int i = 0; i < rank; i++) // host: its size is 3
        for (int j = 0; j < rank; j++)
            for (int k = 0; k < rank; k++)
                to[i][j] += left[i][k] * right[k][j];
    for (int i = 0; i < rank; i++) // expect-not: its size is
        for (int j = 0; j < rank; j++)
            left[i][j] = to[j][i] / 3;
}

KERNEL double filtered(const Filter *filter, int n, const double *in)
{
    double level = 0;
    int count = filter->count;
    for (int i = 0; i < n; i++) // host: its size is 4
        for (int k = 0; k < count; k++) {
            level = level * filter->weights[k] + in[i + k];
            if (level > 1.9)
                return i + k;
        }
    return level;
}

int main(void)
{
    typedef double(*Rows)[9], (*Triples)[3];
    RUN(for (volatile int k = 0; k < n * 4; k++) {
        width = k % 4 * 3;
        rank = k % 4;
        result += small_product((Rows)(a + k), (Rows)(b + k), (Rows)(k % 8 < 4 ? c : a));
        shortest_rows((Triples)(a + k), (Triples)(b + k), (Triples)(k % 8 < 4 ? c : a + k));
        result += shrinking((Rows)(c + k), k % 3 ? &width : p);
        width = k % 4 * 3;
        result += shrinking_by_bytes((Rows)(b + k), k % 3 ? (unsigned char *)&width : bytes);
    });
    static Filter filter = { 0, { 0.5, -0.3, 0.9, 0.2 } };
    RUN(filter.count = 4; result = filtered(&filter, n * m, a));
    RUN(filter.count = n % 4; result = filtered(&filter, n * m, a));
}
