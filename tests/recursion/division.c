// Divide and conquer. A function's line says whether its calls must have run as tasks.
#include "../coarse/harness.h"

#include <errno.h>

#define SWAP(a, b) do { int kept = a; a = b, b = kept; } while (0)

static void merge_sort(int *a, int *spare, int low, int high) // tasks
{
    if (high - low < 2) return;
    int middle = low + (high - low) / 2, i = low, j = middle;
    merge_sort(a, spare, low, middle);
    merge_sort(a, spare, middle, high);
    for (int k = low; k < high; k++) spare[k] = j == high || (i < middle && a[i] <= a[j]) ? a[i++] : a[j++];
    memcpy(a + low, spare + low, (high - low) * sizeof *a);
}

static void allocating_sort(int *a, size_t n) // tasks
{
    if (n < 2) return;
    size_t half = n / 2, i = 0, j = half;
    allocating_sort(a, half);
    allocating_sort(a + half, n - half);
    int *left = malloc(half * sizeof *left);
    if (!left) exit(1);
    memcpy(left, a, half * sizeof *left);
    for (size_t k = 0; i < half; k++) a[k] = j == n || left[i] <= a[j] ? left[i++] : a[j++];
    free(left);
}

static int *keys;

static void hoare(int low, int high) // tasks
{
    int i = low, j = high, pivot = keys[(low + high) / 2];
    while (i <= j) {
        while (keys[i] < pivot) i++;
        while (keys[j] > pivot) j--;
        if (i <= j) { SWAP(keys[i], keys[j]); i++, j--; }
    }
    if (low < j) hoare(low, j);
    if (i < high) hoare(i, high);
}

// With sorted keys it goes too deep, and with `rank` inside the array it reads what another call writes.
static void lomuto(int *first, int *last, const int *rank) // tasks
{
    if (last - first < 2) return;
    int *place = first;
    for (int *each = first; each < last - 1; each++)
        if (rank[*each & 63] < rank[last[-1] & 63] || (rank[*each & 63] == rank[last[-1] & 63] && *each < last[-1])) {
            SWAP(*each, *place);
            place++;
        }
    SWAP(*place, last[-1]);
    lomuto(first, place, rank);
    lomuto(place + 1, last, rank);
}

typedef struct { double re, im; } Complex;

static void fourier(Complex *x, int n) // tasks
{
    if (n < 2) return;
    Complex even[n / 2], odd[n / 2];
    for (int k = 0; k < n / 2; k++) even[k] = x[2 * k], odd[k] = x[2 * k + 1];
    fourier(even, n / 2);
    fourier(odd, n / 2);
    for (int k = 0; k < n / 2; k++) {
        double c = cos(-2 * M_PI * k / n), s = sin(-2 * M_PI * k / n);
        Complex t = { c * odd[k].re - s * odd[k].im, c * odd[k].im + s * odd[k].re };
        x[k] = (Complex){ even[k].re + t.re, even[k].im + t.im };
        x[k + n / 2] = (Complex){ even[k].re - t.re, even[k].im - t.im };
    }
}

static void hadamard(double *out, const double *in, int n, int stride) // tasks
{
    if (n == 1) { *out = log(*in); return; }
    hadamard(out, in, n / 2, 2 * stride);
    hadamard(out + n / 2, in + stride, n / 2, 2 * stride);
    for (int k = 0; k < n / 2; k++) {
        double a = out[k], b = out[k + n / 2];
        out[k] = a + b, out[k + n / 2] = a - b;
    }
}

typedef struct Node { struct Node *left, *right; int key; } Node;

static Node *build(int *a, int n, int depth) // tasks
{
    if (n < 1) return NULL;
    Node *node = malloc(sizeof *node);
    for (int k = 0; k < n / 2; k++)
        if ((a[k] >> depth % 8 & 1) > (a[n - 1 - k] >> depth % 8 & 1)) SWAP(a[k], a[n - 1 - k]);
    node->key = a[n / 2];
    node->left = build(a, n / 2, depth + 1);
    node->right = build(a + n / 2 + 1, n - n / 2 - 1, depth + 1);
    return node;
}

static void walk(const Node *node, int **next)
{
    if (node) *(*next)++ = node->key, walk(node->left, next), walk(node->right, next);
}

// The leaves may reach into their neighbours, and the halves may overlap.
static void smooth(double *a, int low, int high, int reach, int overlap) // tasks
{
    if (high - low < 8 + 2 * overlap) {
        for (int k = low; k < high; k++) a[k] = a[k] / 2 + a[k == 2000 ? k - reach : k] / 3 + 1;
        return;
    }
    int middle = (low + high) / 2;
    smooth(a, low, middle + overlap - 1, reach, overlap);
    smooth(a, middle, high, reach, overlap);
}

static void running(long *a, int low, int high, long *total) // left
{
    if (high - low < 2) { a[low] = *total += a[low]; return; }
    running(a, low, (low + high) / 2, total);
    printf("%.0s", "");
    running(a, (low + high) / 2, high, total);
}

static int *shuffled(int n, unsigned seed)
{
    volatile int *values = malloc((n + 1) * sizeof *values);
    for (int i = 0; i < n; i++) values[i] = (seed = seed * 1103515245 + 12345) >> 12;
    return (int *)values;
}

volatile int size = 4096;

int main(void)
{
    const int n = size;
    for (volatile int length = 0; length <= n; length += length < 3 ? 1 : n - 3) {
        int *a = shuffled(length, 1), *spare = shuffled(n, 2);
        merge_sort(a, spare, 0, length), show("merge", a, 4 * length), show("spare", spare, 4 * n);
        allocating_sort(a = shuffled(length, 3), length), show("allocating", a, 4 * length);
    }
    int *a = shuffled(2 * n, 4);
    merge_sort(a, a + n / 2, 0, n), show("overlapping", a, 8 * n);
    keys = shuffled(n, 5), hoare(0, n - 1), show("hoare", keys, 4 * n);
    a = shuffled(n, 6), lomuto(a, a + n, shuffled(64, 7)), show("lomuto", a, 4 * n);
    lomuto(keys, keys + 600, calloc(64, 4)), show("sorted", keys, 4 * n);
    a = shuffled(n, 8), lomuto(a, a + n, a + 3000), show("ranked", a, 4 * n);

    double *x = filled(2 * n, 1), *y = filled(2 * n, 2);
    fourier((Complex *)x, n), show("fourier", x, 16 * n);
    for (volatile int i = 0; i < n; i++) y[i] += 1;
    errno = 5, hadamard(x, y, n, 1), show("hadamard", x, 8 * n), printf("%d\n", errno);
    y[7] = 0, hadamard(x, y, n, 1), printf("%d\n", errno), y[7] = 1;
    for (volatile int i = 0; i < 2 * n; i++) y[i] = 1e300 / (1 + i % 7);
    hadamard(y + 5, y, 64, 1), printf("%d\n", y[5] > 0);

    int *order = shuffled(n, 9), *next = order;
    walk(build(a = shuffled(n, 10), n, 0), &next), show("tree", order, 4 * n), show("tree", a, 4 * n);
    x = filled(2 * n, 3);
    smooth(x, 0, n, 0, 0), smooth(x, 0, n, 900, 0), smooth(x, 0, n, 0, 3), show("smooth", x, 16 * n);
    long total = 0, *sums = calloc(n, 8);
    sums[5] = 7, running(sums, 0, n, &total), show("running", sums, 8 * n);
}
