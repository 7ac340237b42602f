/* Guards that must hold, though the arrays lie close together or are parts of one. */
#include "arrays.h"

static volatile int pivots;

KERNEL void reflect_columns(int n, double *m)
{
    for (int k = 0; k < n; k++) {
        m[k * n + k] = fabs(m[k * n + k]) + n;
        for (int j = k + 1; j < n; j++) { // always: threads
            double t = 0;
            for (int i = k; i < n; i++)
                t += m[i * n + k] * m[i * n + j];
            t /= m[k * n + k] * n;
            for (int i = k; i < n; i++)
                m[i * n + j] -= t * m[i * n + k];
        }
        pivots++;
    }
}

KERNEL void eliminate(int n, int m, int pivot, double *table)
{
    double *chosen = table + pivot * m;
    for (int i = 0; i < n; i++) // always: threads
        if (i != pivot)
            for (int j = 0; j < m; j++)
                table[i * m + j] /= 2 + chosen[j] * chosen[j];
}

KERNEL void carved_in_two(int n, int m, int half, double *buffer)
{
    double *second = &buffer[half];
    for (int i = 0; i < n * m; i++) // always: threads
        second[i] = buffer[i] / (3 + buffer[i + 1]);
}

KERNEL void solve_columns(int n, int m, double **rows)
{
    for (int j = 0; j < m; j++) { // always: threads
        rows[n][j] /= 3;
        for (int i = n - 1; i >= 0; i--)
            rows[i][j] = (rows[i][j] - rows[i + 1][j]) / (3 + rows[0][j] * rows[0][j]);
    }
}

static float pixel(const float *image, int n, int m, int y, int x)
{
    return x < 0 || y < 0 || x >= m || y >= n ? 0 : image[y * m + x];
}

KERNEL void blur_with_sign_tests(int n, int m, int reach, const float *in, float *out)
{
    for (int y = 0; y < n; y++) // always: threads
        for (int x = 0; x < m; x++) {
            float sum = 0;
            for (int j = -reach; j <= reach; j++)
                for (int i = -reach; i <= reach; i++)
                    sum += pixel(in, n, m, y + j, x + i);
            out[y * m + x] = sum;
        }
}

KERNEL void blur_with_unsigned_tests(int n, int m, int reach, const float *in, float *out)
{
    for (int y = 0; y < n; y++) // always: threads
        for (int x = 0; x < m; x++) {
            float sum = 0;
            for (int j = y - reach; j <= y + reach; j++)
                for (int i = x - reach; i <= x + reach; i++)
                    if ((unsigned)j < (unsigned)n && (unsigned)i < (unsigned)m)
                        sum += in[j * m + i];
            out[y * m + x] = sum;
        }
}

KERNEL void below_a_huge_limit(int n, unsigned limit, float *out)
{
    for (int i = 0; i < n; i++)
        out[i] /= (unsigned)(i - 40) < limit ? 3 : 7;
}

KERNEL void count_neighbours(int n, int m, const unsigned char *in, unsigned char *out)
{
    static const int across[] = { -1, 0, 1, -1, 1, -1, 0, 1 }, down[] = { -1, -1, -1, 0, 0, 1, 1, 1 };
    for (int y = 0; y < n; y++) // always: threads
        for (int x = 0; x < m; x++) {
            int count = 0;
            for (int k = 0; k < 8; k++) {
                int i = x + across[k], j = y + down[k];
                count += i >= 0 && j >= 0 && i < m && j < n && in[j * m + i] > 99;
            }
            out[y * m + x] = count;
        }
}

typedef struct {
    size_t rows, columns;
    float cells[];
} Grid;

KERNEL void sizes_before_the_cells(Grid *grid)
{
    for (size_t i = 0; i < grid->rows; i++) // always: threads
        for (size_t j = 0; j < grid->columns; j++)
            grid->cells[i * grid->columns + j] /= i + 3;
}

static void with_a_grid(int n, int m)
{
    Grid *grid = malloc(sizeof *grid + sizeof x);
    *grid = (Grid){ n, m };
    memcpy(grid->cells, x, sizeof x);
    sizes_before_the_cells(grid);
    memcpy(x, grid->cells, sizeof x);
    free(grid);
}

KERNEL void mirror_each_row(void)
{
    for (int i = 0; i < SIDE; i++) {
        for (int j = i + 1; j < SIDE; j++) { // always: threads
            double sum = 0;
            for (int k = 0; k < SIDE; k++)
                sum += a[i * SIDE + k] / (2 + fabs(a[j * SIDE + k]));
            b[i * SIDE + j] = b[j * SIDE + i] = sum;
        }
        pivots++;
    }
}

static int set_once;

KERNEL void up_to_a_global(const float *in, float *out)
{
    for (int i = 0; i < set_once; i++) { // always: threads
        out[i] = 0;
        for (int j = 0; j < set_once; j++)
            if (in[j] < in[i])
                out[i] += in[j] / (2 + in[i] * in[i]);
    }
}

KERNEL void through_a_table(int n, const int *picks, float *out)
{
    for (int i = 0; i < n; i++) // expect-not: inspection
        out[i] = z[abs(picks[i] - picks[i + 1])] / (2 + fabsf(y[picks[i]]));
}

KERNEL void spread_out(int n, int k, int from, const float *in, float *out)
{
    for (int i = from; i < from + n; i++) // expect: threads
        out[i - from] = in[i / k] * 3 + in[i / k % 7] - in[(unsigned)i % k] / 3;
}

KERNEL void unfold_patches(int planes, int side, int k, int step, const float *in, float *out)
{
    for (int c = 0; c < planes * k * k; c++) { // always: threads
        int dx = c % k, dy = c / k % k, plane = c / k / k;
        for (int y = 0; y < side / step - k; y++)
            for (int x = 0; x < side / step - k; x++)
                out[(c * (side / step - k) + y) * (side / step - k) + x] =
                    in[(plane * side + y * step + dy) * side + x * step + dx] + 1;
    }
}

KERNEL void look_up_hashes(int n, unsigned size, const int *keys, const float *table, float *out)
{
    for (int i = 0; i < n; i++) // expect: threads
        out[i] = table[keys[i] * 2654435761u % size] / 3;
}

int main(void)
{
    static double *rows[SIDE];
    for (volatile int i = 0; i < SIDE; i++)
        rows[i] = a + i * 7 % SIDE * SIDE;
    RUN(reflect_columns(n, a));
    RUN(eliminate(n, m, n / 2, a));
    RUN(carved_in_two(n, m, n * m + 1, a));
    RUN(solve_columns(n, m, rows));
    RUN(blur_with_sign_tests(n, m, m % 4, x + n * m, x));
    RUN(blur_with_unsigned_tests(n, m, m % 4, x + n * m, x));
    RUN(blur_with_unsigned_tests(n, m, m % 4, x, x + n * m));
    RUN(below_a_huge_limit(n * m, m, x));
    RUN(below_a_huge_limit(n * m, -m, x));
    RUN(count_neighbours(n, m, bytes, bytes + n * m));
    RUN(with_a_grid(n, m));
    RUN(mirror_each_row());
    RUN(up_to_a_global(x, y));
    set_once = 400;
    RUN(up_to_a_global(x, y));
    RUN(through_a_table(n * m, p, x));
    RUN(through_a_table(n * m, p, z + 50));
    RUN(spread_out(n * 9, m, 0, x, y));
    RUN(spread_out(n * 9, m, 0, x, x + m - 1));
    RUN(spread_out(n * 9, 2, 40, x, x + n * 9 / 2));
    RUN(spread_out(0, n - n, 0, x, y));
    RUN(unfold_patches(2, 12 + m % 4, 3, 1, x, x + 2 * (12 + m % 4) * (12 + m % 4) + 30));
    RUN(unfold_patches(2, 14, 2 + m % 2, 2, x, y));
    RUN(look_up_hashes(n * 9, m, p, x, y));
    RUN(look_up_hashes(n * 9, m, p, x, x + m - 1));
}
