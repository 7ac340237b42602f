// What the inspector, the windows and the private copies must get right. Each loop runs on memory that
// allows threads, and then on memory that does not.
#include "harness.h"

typedef struct { int width, height; double *from, *to; } Patch;

KEEP void patches(Patch *patch, int count)
{
    for (int p = 0; p < count; p++) // runs: threads
        for (int y = 1; y < patch[p].height - 1; y++)
            for (int x = 1, w = patch[p].width; x < w - 1; x++)
                patch[p].to[y * w + x] = patch[p].from[y * w + x - w] / 3 + patch[p].from[y * w + x + w + 1];
}

KEEP void planes(double *out, const double *in, int n, int row, int plane)
{
    static volatile int one = 1;
    int step = one;
    for (int z = 0; z < n; z++) // runs: after an inspection
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++) out[x * step + y * row + z * plane] += in[x + y * row + z * plane + 1] / 3;
}

KEEP void gather(double *out, const double *in, const int *index, int n)
{
    for (int i = 0; i < n; i++) heavy(in[index[i]], &out[i]); // runs: threads, with all that it calls
}

KEEP void search(double *out, const double *table, const double *keys, int n)
{
    for (int i = 0; i < n; i++) { // runs: threads
        int low = 0, high = n;
        while (high - low > 1) *(table[(low + high) / 2] > keys[i] ? &high : &low) = (low + high) / 2;
        heavy(table[low], &out[i]);
    }
}

KEEP void permute(double *out, const double *in, const int *index, int n)
{
    for (int i = 0; i < n; i++) heavy(in[i], &out[index[i]]); // runs: threads
}

// The inspector reads `next` ahead of the iterations that write it.
KEEP void relink(double **next, double **later, double *spare, int n)
{
    for (int i = 0; i < n; i++) { // runs: threads
        later[i] = spare + i;
        heavy(i, next[i]);
    }
}

// The index wraps around between the first and the last trip.
KEEP void ring(double *out, unsigned char start, int length, int n, int pitch)
{
    for (int i = 0; i < n; i++) // runs: threads
        for (int k = 0; k < length; k++) heavy(out[i * pitch + (unsigned char)(start + k)], &out[i * pitch + (unsigned char)(start + k)]);
}

KEEP void wraps(double *out, unsigned start, unsigned step, int n, int m)
{
    for (int i = 0; i < n; i++) // runs: threads
        for (int k = 0; k < m; k++) heavy(i + k, &out[(start + k * step + i * 8u) & 0xffffffffu]);
}

KEEP void columns(double *grid, int n)
{
    for (int j = 0; j < n; j++) // runs: threads
        for (int k = 1; k < n; k++) heavy(grid[(k - 1) * n + j], &grid[k * n + j]);
}

typedef struct { int used, read; long calls; double scale, *scratch; } Context;

KEEP static double through_scratch(Context *context, double x)
{
    context->calls++;
    for (int k = 0; k < context->used; k++) context->scratch[k] = sin(x + k) * context->scale;
    double sum = 0;
    for (int k = 0; k < context->read; k++) sum += context->scratch[k * 7 % context->read];
    return sum;
}

KEEP void scratch(Context *context, double *out, int n)
{
    for (int i = 0; i < n; i++) out[i] = through_scratch(context, out[i]); // runs: private copies
}

// Only some iterations reach the end of the scratch array, and the next may read what they left.
KEEP void leftovers(double *work, double *out, int n, int peeks)
{
    for (int i = 0; i < n; i++) { // runs: private copies
        for (int k = 0; k < 5 + (i % 50 == 3) * 9; k++) heavy(i + k, &work[k]);
        out[i] = work[peeks ? 4 + (i % 50 == 40) * 9 : i % 5];
    }
}

// The limit and the counter may be the memory that the loop writes.
KEEP void aliased_fields(int *out, const int *limit, int *counter)
{
    for (int i = 0; i < *limit; i++) { // runs: threads
        ++*counter;
        out[i] = 150 + weigh(i + out[i]) * 9;
    }
}

KEEP void optional(double *out, const double *scale, long *misses, int n)
{
    for (int i = 0; i < n; i++) { // runs: threads
        heavy(out[i], &out[i]);
        if (out[i] > 100) out[i] *= *scale, ++*misses;
    }
}

KEEP void widen(double *to, const float *from, int n)
{
    for (int i = n - 1; i >= 0; i--) heavy(from[i], &to[i]); // runs: threads
}

KEEP void temporaries(double *out, int n, int m)
{
    for (int i = 0; i < n; i++) { // runs: threads
        double large[600], varying[m], *heap = malloc(m * sizeof *heap);
        for (int k = 0; k < m; k++) heavy(i + k, &large[k * 50]), varying[k] = large[k / 2 * 50], heap[k] = k + i;
        out[i] = varying[i % m] + heap[(i + 1) % m];
        free(heap);
    }
}

// The indices are checked ahead, several rows at a time.
KEEP void rows(double *out, const double *x, int *const *column, const int *length, int n)
{
    for (int i = 0; i < n; i++) { // runs: threads
        double sum = 0;
        for (int k = 0; k < length[i]; k++) sum += x[column[i][k]] * (k + 1) + x[2 * column[i][k] + 1];
        heavy(sum / 99, &out[i]);
    }
}

KEEP void packed_rows(double *out, const double *x, const double *weight, const int *column, const int *start, int n)
{
    for (int i = 0; i < n; i++) { // runs: threads
        double sum = 0;
        for (int k = start[i]; k < start[i + 1]; k++) sum += weight[k] * x[column[k]];
        heavy(sum / 99, &out[i]);
    }
}

KEEP void wide_rows(double *out, const double *const *x, const long *column, int length, int n)
{
    for (int i = 0; i < n; i++) { // runs: threads
        double sum = 0;
        for (int part = 0; part < length; part++)
            for (int k = 0; k < length; k++) sum += x[i % 2][column[i * length + k]] * part;
        heavy(sum / 99, &out[i]);
    }
}

// Each trip reads another array, or skips an index that leads nowhere.
KEEP void some_of_a_row(double *out, double *const *x, const int *column, int length, int n)
{
    for (int i = 0; i < n; i++) { // runs: threads
        double sum = 0;
        const double *own = x[i % 2];
        for (int k = 0; k < length; k++)
            if (column[i + k] < 1 << 20) sum += own[column[i + k]];
        heavy(sum / 9, &out[i]);
    }
}

// Every iteration uses its scratch in one way, which a second call with other sizes must check again.
KEEP void steady(double *grid, double *work, int n, int written, int read)
{
    for (int i = 0; i < n; i++) { // runs: private copies
        for (int k = 0; k < written; k++) heavy(grid[i * 12 + k], &work[k]);
        work[11] = i;
        for (int k = 0; k < read; k++) work[k] *= 1.5;
        for (int k = 1; k < read; k++) work[k] += work[k - 1] / 3;
        for (int k = 0; k < read; k++) grid[i * 12 + k] += work[read - 1 - k] / 9;
    }
}

KEEP static int neighbours(int cell, int count, int reach, int *found)
{
    int used = 0;
    for (int step = -reach; step <= reach; step++)
        if ((cell + step) % 7 != 3) found[used++] = (cell + step + count) % count;
    return used;
}

// Where it writes comes from a list that each iteration makes, in a variable of its own or of the loop's.
KEEP void listed(double *out, const double *in, int n, int reach, int extra)
{
    int kept[9] = { 0 };
    for (int i = 0; i < n; i++) { // runs: threads
        int own[9], count = neighbours(i, n, reach, own);
        for (int k = 0; k < count; k++)
            for (int j = 0; j < 8 * reach; j++) out[own[k] * 8 + j % 8] += weigh(in[i] + j);
    }
    for (int i = 0; i < n; i++) { // runs: private copies
        kept[8] = i;
        int count = neighbours(i, n, reach, kept);
        for (int k = 0; k < count + extra; k++)
            for (int j = 0; j < 8 * reach; j++) out[kept[k] * 8 + j % 8] += weigh(in[i] + j);
    }
}

// A test of an argument is made before the loop.
KEEP void guarded(double *out, const double *const *table, int n, int mode)
{
    for (int i = 0; i < n; i++) { // runs: threads
        switch (mode) {
        case 3: case 7: case 12: if (!getenv("PATH")) puts("no path"); continue;
        }
        heavy(table[i][0], &out[i]);
    }
}

static void indices(double *a, double *b, int n)
{
    int *all = malloc(n * 90 * sizeof *all), **column = malloc(n * sizeof *column), *length = malloc(n * sizeof *length);
    long *wide = malloc(n * 90 * sizeof *wide);
    for (int clash = 0; clash < 5; clash++) {
        for (volatile int i = 0; i < n * 90; i++) wide[i] = all[i] = i * 13 % 700 - 100;
        for (volatile int i = 0; i < n; i++) column[i] = all + (clash == 4 ? i * 37 % n : i) * 90, length[i] = 90 - i % 5 * 22;
        if (clash) wide[clash * 40 * 9 + 3] = column[clash * 40][clash == 2 ? 89 : 0] = clash == 3 ? -900 : 2020;
        all[179] = clash == 4 ? 0 : 1 << 30; // just past a row's end
        rows(a + 3000, a + 1000, column, length, n), rows(a, a + 1000, column, length, n), show("rows", a, 8 * 4000);
        for (volatile int i = 0; i < n; i++) length[i] = i * 9 - (clash == 4 && i % 3 == 0) * i * 4;
        all[179] = 0, all[clash * 300 + 4] = clash % 2 * 2030;
        packed_rows(a + 3000, a + 1000, clash == 2 ? a + 1400 : b, all, length, n - 1), show("packed_rows", a, 8 * 4000);
        wide_rows(a + 3000, (const double *[]){ b + 1000, a + 1000 }, wide, 9, n), show("wide_rows", a, 8 * 4000);
        all[clash * 30] = 1 << 30, all[150] = clash ? 2020 : 0;
        some_of_a_row(a + 3000, (double *[]){ b + 1000, a + 1000 }, all, 9, n), show("some_of_a_row", a, 8 * 4000);
    }
    for (int read = 5; read < 9; read++)
        for (int again = 0; again < 2; again++) steady(a, b, n, 7, read), show("steady", a, 8 * 12 * n), show("steady", b, 8 * 12);
    listed(a, b, n, 2, 0), listed(a, b, n, 2, 1), show("listed", a, 64 * n);
    const double **table = malloc(n * sizeof *table);
    for (volatile int i = 0; i < n; i++) table[i] = b + i;
    guarded(a, table, n, 0), guarded(a, NULL, n, 7), show("guarded", a, 8 * n);
}

volatile int size = 200;

int main(void)
{
    const int n = size;
    double *a = filled(40000, 1), *b = filled(40000, 2);
    Patch *list = malloc(n * sizeof *list);
    for (int shared = 0; shared < 4; shared++) {
        for (volatile int p = 0; p < n; p++) {
            const int own = p * 37 % n * 150, other = p == 120 && shared ? (p + shared - 2) * 37 % n * 150 : own;
            list[p] = (Patch){ 7 + p % 3, 8 - p % 9, (shared == 3 ? b : a) + other, b + (shared == 1 ? other : own) };
        }
        patches(list, n), show("patches", b, 8 * 40000);
    }
    // The same question comes again and again, and then the memory behind its answer changes.
    for (volatile int p = 0; p < n; p++) list[p] = (Patch){ 8, 8, a + p * 150, b + p * 150 };
    for (int again = 0; again < 9; again++) {
        if (again == 4) list[150].to = list[151].from = a + 20 * 150;
        if (again == 6) list[20].height = 0;
        patches(list, n), show("again", b, 8 * 40000), show("again", a, 8 * 40000);
    }
    planes(b, a, 12, 14, 200), planes(b, a, 12, 14, 100), planes(b, a, 12, 200, 14), planes(b, b, 12, 12, 144);
    planes(b + 20000, a + 20000, 12, -14, -200), planes(b, a, 12, 0, 0), show("planes", b, 8 * 40000);

    int *index = malloc(n * sizeof *index);
    for (int clash = 0; clash < 4; clash++) {
        for (volatile int i = 0; i < n; i++) index[i] = n + i * 7 % n;
        if (clash) index[clash == 1 ? 0 : clash == 2 ? 90 : n - 1] = 100;
        gather(a, a, index, n), show("gather", a, 8 * n);
        if (clash) index[clash * 40] = index[3];
        permute(b, a, index, n), show("permute", b, 16 * n);
    }
    search(b, a, a + n, n), search(a + 50, a, b, n), show("search", a, 16 * n);

    double **next = malloc(2 * n * sizeof *next);
    for (volatile int i = 0; i < n; i++) next[i] = b + i;
    relink(next, next + n, a, n);
    for (volatile int i = 1; i < n; i++) next[i] = (double *)8;
    relink(next, next + 1, a, n), show("relink", a, 8 * n), show("relink", b, 8 * n);

    ring(a, 3, 9, 50, 20), ring(a, 250, 9, 50, 20), ring(a, 250, 260, 30, 4), show("ring", a, 8 * 2000);
    wraps(a, 0, 1, 50, 8), wraps(a, 0, 1, 50, 30), wraps(a, 900, -1u, 50, 30), show("wraps", a, 8 * 2000);
    columns(a, 30), show("columns", a, 8 * 900);

    for (int variant = 0; variant < 3; variant++) {
        Context context = { 9, variant == 1 ? 12 : 9, 0, 0.75, variant == 2 ? a + 100 : b };
        scratch(&context, a, n), show("scratch", a, 8 * n), show("scratch", b, 8 * 20), printf("%ld\n", context.calls);
    }
    leftovers(b, a, n, 0), show("leftovers", b, 8 * 20), leftovers(b, a, n, 1), show("leftovers", a, 8 * n);

    int *whole = calloc(400, sizeof *whole), limit = n, counter = 0;
    aliased_fields(whole, &limit, &counter), aliased_fields(whole, &limit, whole + 90);
    whole[100] = 300, aliased_fields(whole, whole + 100, &counter), show("fields", whole, 1600), printf("%d\n", counter);
    optional(a, NULL, NULL, n), optional(a, (double *)(1L << 40), (long *)"read-only", n), show("optional", a, 8 * n);

    void *buffer = malloc(8 * n);
    for (volatile int i = 0; i < n; i++) ((float *)buffer)[i] = i;
    widen(a, buffer, n), widen(buffer, buffer, n), show("widen", buffer, 8 * n);
    temporaries(a, n, size / 25), show("temporaries", a, 8 * n);
    indices(filled(5000, 3), filled(5000, 4), n);
}
