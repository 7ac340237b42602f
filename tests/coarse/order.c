// What crosses iterations: generators, sums, scatters, output and errno.
#include "harness.h"

#include <errno.h>

static unsigned long state = 88172645463325252ul;

KEEP static double draw(void)
{
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return (state >> 11) * 0x1p-53;
}

KEEP static double rejected(unsigned *seed)
{
    double x;
    do x = (*seed = *seed * 1664525 + 1013904223) * 0x1p-32; while (x > 0.7);
    return x;
}

KEEP void trials(int n, unsigned *seed)
{
    double sum = 0, best = -1, last = 0, out[2];
    long hits = 0, where = -1, bits = 0, most = -5;
    for (int t = 0; t < n; t++) { // runs: its generator run ahead, its sums applied in order
        heavy(draw() * 2, &out[0]), heavy(rejected(seed), &out[1]);
        sum += out[0] * 1e-3 + out[1];
        hits += out[0] > out[1], bits ^= (long)(out[0] * 1e9), most = most > (long)(out[1] * 1e6) ? most : (long)(out[1] * 1e6);
        where = out[0] > best ? t : where, best = out[0] > best ? out[0] : best;
        if (t % 70 == 1) last = out[1];
    }
    printf("%a %a %a %a %ld %ld %lx %ld %lx %x\n", sum, best, last, out[1], hits, where, bits, most, state, *seed);
}

KEEP static void add_terms(double x, int terms, double *total)
{
    for (int k = 0; k < terms; k++)
        if (cos(x * k) > -0.5) *total += sin(x + k) / 3;
}

KEEP double nested_sum(const double *x, int n, double *total)
{
    for (int i = 0; i < n; i++) add_terms(x[i], i % 7, total); // runs: its sums applied in order
    return *total;
}

// The value from two iterations back is still needed.
KEEP double swapped(const double *x, int n)
{
    double older = 1, newer = 2;
    for (int i = 0; i < n; i++) {
        const double next = older * 0.5 + newer * 0.25 + weigh(x[i]);
        older = newer, newer = next;
    }
    return older - newer;
}

KEEP void scatter(double *force, const double *place, const int *corner, int n)
{
    for (int e = 0; e < n; e++) { // runs: its sums applied in order
        const double push = weigh(place[corner[2 * e]] - place[corner[2 * e + 1]]);
        force[corner[2 * e]] += push / 3, force[corner[2 * e + 1]] -= push / 7;
    }
}

KEEP void prefix(double *out, int n)
{
    double running = 0;
    for (int i = 0; i < n; i++) out[i] = running += weigh(out[i]); // left
}

KEEP void report(const double *x, int n, FILE *stream)
{
    double total = 0;
    for (int i = 0; i < n; i++) { // runs: its output written in order
        const double y = weigh(x[i]);
        total += y;
        if (i % 16 == 0) fprintf(stream, "%d: %a of %a\n", i, y, total), fflush(stream);
        if (y > 1.9) putchar('*');
    }
}

KEEP unsigned formats(const double *x, int n)
{
    unsigned sum = 0;
    for (int i = 0; i < n; i++) { // runs: threads
        char line[64];
        sprintf(line, "%.4f %d", weigh(x[i]), i);
        for (char *each = line; *each; each++) sum += *each * (each - line);
    }
    return sum;
}

KEEP void logarithms(double *out, const double *x, int n, int *errors)
{
    for (int i = 0; i < n; i++) { // runs: threads
        heavy(i, &out[i]);
        out[i] += x[i] > 700 ? exp(x[i]) : log(x[i]);
        if (errors[i % 2]) out[i] = 0;
    }
}

typedef struct Node { struct Node *next; double value; } Node;

KEEP void walk(Node *first)
{
    for (Node *each = first; each; each = each->next) heavy(each->value, &each->value); // runs: its generator run ahead
}

KEEP double sweep(double step, double *out)
{
    double t = 0;
    do heavy(t, out++); // runs: threads
    while ((t += step) < 3);
    return t;
}

volatile int size = 300;

/* The bin takes all the work to find. Nothing else reaches the first tally, but the second is also read. */
KEEP static void own_tally(int n, const double *from, int bins)
{
    double *tally = calloc(bins, sizeof *tally);
    for (int i = 0; i < n; i++) { // runs: its sums applied in order
        double y = weigh(from[i]);
        tally[(unsigned)(fabs(y) * 1000) % bins] += y;
    }
    show("tally", tally, bins * sizeof *tally), free(tally);
}

KEEP static void read_tally(int n, const double *from, int bins)
{
    double *tally = calloc(bins, sizeof *tally);
    for (int i = 0; i < n; i++) { // left
        double y = weigh(from[i] + tally[i % bins]);
        tally[(unsigned)(fabs(y) * 1000) % bins] += y;
    }
    show("tally", tally, bins * sizeof *tally), free(tally);
}

int main(void)
{
    const int n = size;
    double *a = filled(4000, 1), *b = filled(4000, 2), total = 0.1;
    unsigned seed = 7;
    trials(n, &seed), trials(1, &seed), trials(2, &seed);
    printf("%a\n", nested_sum(a, n, &total)), printf("%a\n", nested_sum(a, n, a + 150)), printf("%a\n", swapped(a, n));

    int *corner = malloc(2 * n * sizeof *corner);
    for (volatile int i = 0; i < 2 * n; i++) corner[i] = i;
    scatter(b, a, corner, n);
    for (volatile int i = 0; i < 2 * n; i++) corner[i] = i * i % 61;
    scatter(b, a, corner, n), show("scatter", b, 16 * n), scatter(b, b, corner, n), show("scatter", b, 16 * n);
    own_tally(n, a, n / 7), read_tally(n, a, n / 7);
    prefix(b, n), show("prefix", b, 8 * n);

    report(a, n, stdout);
    FILE *full = fopen("/dev/full", "w");
    errno = 0, report(a, n, full), printf("\n%d %d\n", errno, ferror(full));
    printf("%u\n", formats(a, n));

    int no_errors[2] = { 0 };
    for (volatile int i = 0; i < n; i++) a[i] = 1 + i % 9;
    errno = 77, logarithms(b, a, n, no_errors), printf("%d\n", errno);
    a[20] = -1, a[250] = 800, logarithms(b, a, n, no_errors), printf("%d\n", errno);
    a[280] = -1, logarithms(b, a, n, no_errors), printf("%d\n", errno);

    Node *nodes = calloc(n, sizeof *nodes);
    for (volatile int i = 0; i < n; i++) nodes[i * 7 % n] = (Node){ i + 1 < n ? &nodes[(i + 1) * 7 % n] : NULL, i * 0.01 };
    walk(nodes), walk(NULL);
    for (volatile int i = 0; i < n; i++) b[i] = nodes[i].value;
    show("walk", b, 8 * n), printf("%a\n", sweep(0.01, b)), show("sweep", b, 8 * 400);
}
