#include "arrays.h"

KERNEL long escape_times(int n, const double *re, const double *im, int *times)
{
    long total = 0;
    for (int i = 0; i < n; i++) { // expect: SIMD lanes, reduction of total
        double u = 0, v = 0;
        int turn;
        for (turn = 0; turn < 40; turn++) {
            if (u * u + v * v > 4)
                break;
            double t = u * u - v * v + re[i];
            v = 2 * u * v + im[i];
            u = t;
        }
        times[i] = turn;
        total += turn;
    }
    return total;
}

KERNEL void late_starts(int n, const float *in, float *out)
{
    for (int i = 0; i < n; i++) { // expect: SIMD lanes across i
        float weight = 1, sum = 0;
        for (int j = i; j < n; j++) {
            sum += in[j] / weight;
            weight += 0.37f;
        }
        out[i] = sum;
    }
}

KERNEL void sparse_product(int rows, const int *starts, const int *columns, const double *values, const double *in, double *out)
{
    for (int row = 0; row < rows; row++) { // expect: threads, an inspection
        double sum = 0;
        for (int k = starts[row]; k < starts[row + 1]; k++)
            sum += values[k] * in[columns[k]] / (2 + values[k]);
        out[row] = sum;
    }
}

KERNEL void through_scratch(int n, int m, const double *in, double *scratch, double *out)
{
    for (int i = 0; i < n; i++) { // expect: private copies of scratch
        for (int j = 0; j < m; j++)
            scratch[j] = in[i * m + j] * in[j];
        for (int j = 0; j < m; j++)
            out[i * m + j] = scratch[m - 1 - j] - scratch[j];
    }
}

KERNEL void count_bytes(int n, const unsigned char *in, int *counts)
{
    for (int i = 0; i < n; i++) // expect: a histogram counts for each thread
        counts[in[i]] += i & 3;
}

KERNEL void count_pairs(int n, const float *in, int *counts)
{
    for (int i = 0; i < n; i++) // expect-not: wavefront
        for (int j = 0; j < n; j++)
            counts[(int)(fabsf(in[i] - in[j]) * 2)]++;
}

KERNEL int first_least(int n, const int *in)
{
    int least = 1000, where = -1;
    for (int i = 0; i < n; i++) // expect: reduction of
        if (in[i] < least) {
            least = in[i];
            where = i;
        }
    return where * 1000 + least;
}

KERNEL int last_greatest(int n, const int *in)
{
    int greatest = 12, where = -1;
    for (int i = 0; i < n; i++) // expect: reduction of
        if (in[i] >= greatest) {
            greatest = in[i];
            where = i;
        }
    return where;
}

KERNEL double last_zero(int n, const double *in)
{
    double greatest = 0;
    for (int i = 0; i < n; i++) // expect: reduction of greatest
        if (in[i] * (i - 100 ? in[i] : 0) * -1 >= greatest)
            greatest = in[i] * (i - 100 ? in[i] : 0) * -1;
    return greatest;
}

KERNEL double ordered_sum(int n, const double *in)
{
    double total = 0;
    for (int i = 0; i < n; i++) // expect: the ordered part split off
        total += log(in[i]) > -1 ? exp(800 * in[i] - 700) : sin(in[i]);
    return total;
}

KERNEL double residual(int n, int m, const double *in, double *out)
{
    double total = 0;
    for (int i = 0; i < n; i++) // expect: the ordered part split off, threads
        for (int j = 0; j < m; j++) {
            double change = sqrt(in[i * m + j] + j) / (in[j] + 2) / (i + 1);
            out[i * m + j] = change;
            total += change * change;
        }
    return total;
}

KERNEL unsigned random_walk(int n, unsigned seed, double *out)
{
    for (int i = 0; i < n; i++) { // expect: the ordered part split off
        seed = seed * 1664525u + 1013904223u;
        out[i] = cos(seed * 1e-9);
    }
    return seed;
}

KERNEL void scale_rows(int n, int m, double **rows, double *const *others)
{
    for (int i = 0; i < n; i++) // expect: threads
        for (int j = 0; j < m; j++)
            rows[i][j] += others[n - 1 - i][j] / 3;
}

KERNEL int peak_by_position(int n, const double *in)
{
    int best = 0;
    for (int i = 1; i < n; i++) // expect: threads, reduction of
        if (in[i] > in[best])
            best = i;
    return best;
}

KERNEL void classify(int n, int m, const float *in, float *scores, int *classes)
{
    for (int i = 0; i < n; i++) { // expect: private copies of scores
        for (int j = 0; j < m; j++)
            scores[j] = floorf(in[i * m + j] * 3) / 7;
        int best = 0;
        for (int j = 1; j < m; j++)
            if (scores[best] >= scores[j])
                best = j;
        classes[i] = best;
    }
}

KERNEL void count_distances(int n, const double *in, double scale, int *bins)
{
    for (int i = 0; i < n; i++) // expect: a histogram bins for each thread
        for (int j = 0; j < i; j++)
            bins[(int)((in[i] - in[j]) * scale)] -= j;
}

KERNEL void least_in_buckets(int n, const double *in, unsigned buckets, short *least)
{
    for (int i = 0; i < n; i++) // expect: a histogram least for each thread
        for (int j = 0; j < i; j++) {
            unsigned bucket = noise(i * j) % buckets;
            short value = (short)(in[i + j] * 999);
            least[bucket] = value < least[bucket] ? value : least[bucket];
        }
}

KERNEL void smooth_planes(int n, int m, double ***out, double ***in)
{
    for (int i = 1; i < n / 8; i++) // expect: threads
        for (int j = 1; j < 7; j++)
            for (int k = 0; k < m; k++)
                out[i][j][k] = (in[i - 1][j][k] + in[i][j - 1][k] + in[i][j + 1][k]) / 3;
}

static int first_row, last_row;

KERNEL void between_globals(const int *starts, const int *columns, const double *in, double *restrict out)
{
    for (int i = 0; i <= last_row - first_row; i++) { // expect: threads
        double sum = 0;
        for (int k = starts[i]; k < starts[i + 1]; k++)
            sum += in[columns[k]];
        out[i] = sum;
    }
}

KERNEL void sort_rows(int n, int m, float *rows)
{
    for (int i = 0; i < n; i++) // expect: threads
        for (int next = 1; next < m; next++) {
            float key = rows[i * m + next];
            int j = next - 1;
            for (; j >= 0 && rows[i * m + j] > key; j--)
                rows[i * m + j + 1] = rows[i * m + j];
            rows[i * m + j + 1] = key;
        }
}

KERNEL void sort_into_earlier_rows(int n, int m, float *rows)
{
    for (int i = 1; i < n; i++) // expect-not: threads
        for (int next = 1; next < m; next++) {
            float key = rows[i * m + next];
            int j = next - 1;
            for (; j >= -1 && rows[i * m + j] > key; j--)
                rows[i * m + j + 1] = rows[i * m + j];
            rows[i * m + j + 1] = key;
        }
}

KERNEL void sparse_squares(int n, int m, const int *columns, const double *values, double *out)
{
    int width = m + 100;
    double *sums = calloc(width, sizeof *sums);
    for (int i = 0; i < n; i++) { // expect: private copies of sums
        for (int j = 0; j < width; j++)
            sums[j] = 0;
        for (int k = 0; k < m; k++)
            sums[columns[i * m + k] & 0x7fffffff] += values[i * m + k];
        for (int j = 0; j < width; j++)
            out[i] += sums[j] * sums[j];
    }
    for (int i = 0; i < n; i++) { // expect-not: private copies of sums
        for (int j = 0; j < width - 9; j++)
            sums[j] = 0;
        for (int k = 0; k < m; k++)
            out[i] += sums[columns[i * m + k] & 0x7fffffff] += values[i * m + k];
    }
    free(sums);
}

KERNEL long common_elements(int n, int m, const int *left, const int *right)
{
    long common = 0;
    for (int i = 0; i < n; i++) { // expect: threads, reduction of common
        int l = i * m, r = i * m;
        while (l < i * m + m && r < i * m + m) {
            common += left[l] == right[r];
            if (left[l] < right[r])
                l++;
            else
                r++;
        }
    }
    return common;
}

KERNEL double last_orbit(int n, int m, const double *in, double *out)
{
    double slope = -1;
    for (int i = 0; i < n; i++) { // expect: SIMD lanes across i
        double v = in[i];
        for (int step = 0; step < m; step++)
            v += slope = 1 / (2 + v * v);
        out[i] = v;
    }
    return slope;
}

// Its result has no value before the loop, which runs at least once.
KERNEL double last_without_first(int n, const double *in, double *out)
{
    double last;
    int i = 0;
    do out[i] = last = 1 / (2 + in[i]); // expect: threads
    while (++i < n);
    return last;
}

KERNEL void smooth_in_turns(int n, int m, const double *in, double *restrict now, double *restrict next, double *out)
{
    for (int i = 0; i < n; i++) { // expect: private copies of now, private copies of next
        double *from = now, *to = next;
        for (int j = 0; j <= m; j++)
            from[j] = to[j] = in[i * m + j];
        for (int turn = 0; turn < m; turn++) {
            for (int j = 1; j <= m; j++)
                to[j] = (to[j - 1] + from[j]) / 3;
            double *old = from;
            from = to, to = old;
        }
        out[i] = from[m];
    }
}

KERNEL void around_a_ring(int n, const float *in, float *out)
{
    static const int steps[] = { -2, 0, 1, 5 };
    for (int i = 0; i < n; i++) { // expect-not: inspection
        float sum = 0;
        for (int k = 0; k < 4; k++)
            sum += in[(i + steps[k] + n) % n] / (k + 3);
        out[i] = sum;
    }
}

KERNEL long pointers_past_the_end(int n, const int *lengths)
{
    static int cells[CELLS], *ends[CELLS];
    for (int i = 0; i < n; i++) { // expect: threads
        cells[i] = lengths[i] / 7 % (i + 1);
        ends[i] = cells + (lengths[i] % 3 ? CELLS : i);
    }
    long sum = 0;
    for (volatile int i = 0; i < n; i++)
        sum += ends[i] - cells + cells[i];
    return sum;
}

KERNEL long count_matches(int n, const unsigned char *text, int m, const unsigned char *pattern)
{
    long count = 0;
    for (int i = 0; i + m <= n; i++) { // expect: SIMD lanes across i
        int j = 0;
        while (j < m && text[i + j] == pattern[j])
            j++;
        count += j == m;
    }
    return count;
}

KERNEL void match_at_two_speeds(int n, const unsigned char *text, int *restrict lengths)
{
    for (int i = 0; i < n; i++) { // expect: threads
        int j = 0;
        while (j < 40 && text[i + j] % 2 == text[j] % 2)
            j += text[i + j] > 1 ? 1 : 2;
        lengths[i] = j;
    }
}

KERNEL void vote_for_lines(int n, int m, const float *slopes, int *votes)
{
    for (int y = 0; y < n; y++) // expect: a histogram votes for each thread
        for (int x = 0; x < m; x++)
            for (int k = 0; k < 90; k++)
                votes[k * 400 + (int)fabsf(x * slopes[k] + y * slopes[k + 1]) % 400] += x;
}

/* The subscript is the place of a minimum, so it lies between its first value and the last index. */
#define CLUSTER(sum) \
    for (int i = 0; i < n; i++) { \
        int best = first; \
        float least = 0.6f; \
        for (int c = 0; c < k; c++) { \
            float distance = 0; \
            for (int j = 0; j < d; j++) \
                distance += (points[i * d + j] - centres[c * d + j]) * (points[i * d + j] - centres[c * d + j]); \
            if (distance < least) \
                least = distance, best = c; \
        } \
        for (int j = 0; j < d; j++) \
            sum += points[i * d + j]; \
    }

KERNEL void nearest(int n, int k, int d, int first, const float *points, const float *centres, float *sums)
{
    CLUSTER(sums[best * d + j]) // expect: the ordered part split off, SIMD lanes
}

KERNEL void nearest_rows(int n, int k, int d, int first, const float *points, const float *centres, float **sums)
{
    CLUSTER(sums[best][j]) // expect: the ordered part split off, SIMD lanes
}

int main(void)
{
    RUN(nearest(n * 9, m, 5, 0, x, y, z));
    RUN(nearest(n * 9, m, 5, -3, x, y, y + m * 5 + 10); nearest(n * 9, m, 5, m + 3, x, y + m * 5 + 17, y));
    RUN(nearest(n * 9, m, 5, 0, x, y + m * 5 - 5, y));
    for (volatile int step = 3; step <= 5; step += 2) {
        float *sums[SIDE];
        for (volatile int k = 0; k < SIDE; k++)
            sums[k] = z + k * step;
        RUN(nearest_rows(n * 9, m, 5, 0, x, y, sums); nearest_rows(n * 9, m, 5, 0, x, z + 30, sums));
    }
    static double **planes[SIDE / 8], **sources[SIDE / 8], **repeated[SIDE / 8];
    static int starts[SIDE * 20 + 1];
    static double *rows[SIDE], *others[SIDE];
    for (volatile int i = 0; i <= SIDE * 20; i++)
        starts[i] = i * 9 + noise(i) % 9;
    for (volatile int i = 0; i < SIDE; i++) {
        rows[i] = a + i * 7 % SIDE * SIDE;
        others[i] = b + i / 2 * SIDE;
    }
    for (volatile int i = 0; i < SIDE / 8; i++) {
        planes[i] = rows + i * 8;
        sources[i] = others + i * 8;
        repeated[i] = rows + i * 4;
    }
    first_row = 1, last_row = SIDE * 20 - 1;
    RUN(count_distances(n * 3, a, m, p + CELLS / 2));
    RUN(count_distances(n / 3, a, CELLS / 4 - 1, p + CELLS / 2));
    RUN(least_in_buckets(n * 2, a, m * m * 3, (short *)memcpy(c, p, sizeof p)));
    RUN(result = peak_by_position(n * m, a));
    RUN((a[0] = NAN, result = peak_by_position(n * m, a)));
    RUN((a[n * m / 2] = NAN, result = peak_by_position(n * m, a)));
    RUN(classify(n, m, x, y, p));
    RUN(between_globals(starts, p, a, c));
    RUN(smooth_planes(n, m, planes, sources));
    RUN(smooth_planes(n, m, planes, planes));
    RUN(smooth_planes(n, m, repeated, sources));
    RUN(result = escape_times(n * m, a, b, p));
    RUN(late_starts(n * 3, x, y));
    RUN(sparse_product(n * 20, starts, p, a, b, c));
    RUN(sparse_product(n * 20, starts, p, a, b, b + 50));
    RUN(through_scratch(n, m, a, b, c));
    RUN(count_bytes(n * m, bytes, p));
    RUN(count_pairs(n * 9, x, p));
    RUN(result = first_least(n * m, q));
    RUN(result = last_greatest(n * m, q));
    RUN((a[100] = 0.5, result = last_zero(n * m, a)));
    RUN(result = ordered_sum(n * m * 3, a));
    RUN(result = residual(n * 2, m / 2, a, b));
    RUN(result = residual(2, n + 2000, a, b));
    RUN(result = residual(n, m, a, a + 1));
    RUN(result = random_walk(n * m * 3, m, a));
    RUN(sort_rows(n, m, x));
    RUN(sort_into_earlier_rows(n, m, x));
    RUN(sparse_squares(n, m, p, a, b));
    RUN(result = common_elements(n, m, p, q));
    RUN(result = last_orbit(n * 9, m - 1, a, b));
    RUN(result = last_without_first(n * 9, a, b));
    RUN(smooth_in_turns(n, m, a, b, b + 999, c));
    RUN(around_a_ring(n * m * 2, x, y));
    RUN(result = pointers_past_the_end(n * m, p));
    RUN(result = count_matches(n * m, more_bytes, m % 5, more_bytes + n));
    RUN(match_at_two_speeds(n * m, more_bytes, p));
    RUN(vote_for_lines(n, m, x, p));
    RUN(scale_rows(n, m, rows, others));
    RUN(scale_rows(n, m, rows, rows));
}
