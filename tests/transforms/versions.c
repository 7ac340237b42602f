/* Branches that are the same throughout a loop, and searches that stay in the host or in a region. */
#include "arrays.h"

struct options {
    int is_running_sum, step;
};

KERNEL int one_side(int n, const struct options *how, double *v, const double *in)
{
    int count = 0;
    for (int i = 1; i < n; i++) { // expect: a version for one side, threads
        count += in[i] > 0;
        if (how->is_running_sum)
            v[i] = v[i - 1] / 2 + sin(v[i - 1] + in[i]);
        else
            v[i + 1] = sin(in[i]) + v[i + 1];
    }
    return count;
}

/* Each side alone is parallel, but the two do not agree on the shape of the array. */
KERNEL void both_sides(int n, int m, int layout, const float *in, float *out, int pitch)
{
    for (int i = 0; i < n; i++) // expect: threads
        if (layout)
            for (int j = 0; j < m; j++)
                out[i * m + j] = in[j] / (2 + in[i]);
        else
            for (int j = 0; j < m; j++)
                out[j * pitch + i] = in[i] / (2 + in[j]);
}

KERNEL void look_up(int n, int m, const int *table, const int *keys, double *places)
{
    for (int k = 0; k < n; k++) { // expect: threads
        int at = 0;
        while (at < m && table[at] != keys[k])
            at++;
        places[k] = at;
    }
}

int main(void)
{
    RUN(for (volatile int sum = 0; sum < 2; sum++) result += one_side(n * m, &(struct options){ sum, 1 }, a, b));
    RUN(both_sides(n, m, 1, x, y, n); both_sides(n, m, 0, x, z, n));
    RUN(look_up(n * 9, m * 3, p, q, a));
}
