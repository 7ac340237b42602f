// Work past an exit must leave no trace, no fault and no hang.
#include "harness.h"

#include <signal.h>
#include <sys/mman.h>

KEEP int first_above(double *out, const double *x, int n, double limit)
{
    int i;
    for (i = 0; i < n; i++) { // runs: work past an early exit undone
        heavy(x[i], &out[i]);
        if (x[i] > limit) break;
        out[i + n] = i;
    }
    return i;
}

typedef struct { int divisor, slot; unsigned long start; const double *data; } Job;

// What follows the last job divides by zero, stores wildly, points nowhere or never ends.
KEEP double until_done(const Job *job, double *out, int most)
{
    double total = 0;
    for (int i = 0; i < most; i++) { // runs: work past an early exit undone
        double table[8] = { 0 };
        const double y = weigh(*job[i].data);
        table[job[i].slot] = y;
        unsigned long steps = 0;
        for (unsigned long x = job[i].start; x != 1; x = x & 1 ? 3 * x + 1 : x / 2) steps++;
        total += out[i] = table[i % 8] + steps + 1000 / job[i].divisor;
        if (*job[i].data < 0) return total;
    }
    return -total;
}

static double *table;
void (*volatile repair)(int);

static void move_table(int i)
{
    double *moved = filled(16, i);
    free(table);
    table = moved;
}

KEEP void rarely_calls(double *out, int n)
{
    for (int i = 0; i < n; i++) { // runs: work past an early exit undone
        heavy(table[i % 16], &out[i]);
        if (i % 97 == 60) repair(i);
    }
}

KEEP void checked(double *out, const double *x, int n)
{
    for (int i = 0; i < n; i++) { // runs: work past an early exit undone
        heavy(x[i], &out[i]);
        if (x[i] < 0) fprintf(stdout, "%s at %d\n", getenv("NO_SUCH_NAME") ? "" : "negative", i), exit(3);
    }
}

static double *kept;
static void at_exit(void) { show("at exit", kept, 8 * 300); }
static void on_fault(int number) { _Exit(number); }

volatile int size = 300;

// Its only exit is all of its work.
KEEP static unsigned long first_nonce(unsigned long seed, int zeros)
{
    for (unsigned long nonce = 0;; nonce++) { // runs: work past an early exit undone
        unsigned long hash = seed + nonce;
        for (int round = 0; round < 12 + zeros; round++) hash = (hash ^ hash >> 31) * 0x9e3779b97f4a7c15;
        if (!(hash >> 1 >> (63 - zeros))) return nonce;
    }
}

int main(void)
{
    const int n = size;
    double *a = filled(4000, 1), *b = filled(4000, 2);
    const int ends[] = { 0, 1, 63, 64, 170, n - 1, n };
    for (int at = 0; at < 7; at++) {
        a[ends[at]] = 9;
        printf("%d\n", first_above(b, a, n, 5)), show("first", b, 16 * n);
        a[ends[at]] = at;
    }
    char *pages = mmap(0, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    double *edge = (double *)(pages + 4096) - 100;
    memcpy(edge, a, 800), edge[99] = 9;
    mprotect(pages + 4096, 4096, PROT_NONE), mprotect(pages + 8192, 4096, PROT_READ);
    signal(SIGSEGV, on_fault);
    printf("%d\n", first_above(b, edge, 1000, 7)), show("edge", b, 8 * 2000);
    printf("%d\n", signal(SIGSEGV, SIG_DFL) == on_fault);

    Job *jobs = malloc(n * sizeof *jobs);
    const double last = -1;
    for (int damage = 0; damage < 5; damage++) {
        for (volatile int i = 0; i < n; i++) {
            const int bad = i > 100 ? damage : 0;
            jobs[i] = (Job){ bad != 1, bad == 2 ? 40 + i : i % 8, bad == 3 ? 0 : i + 1, bad == 4 ? NULL : i == 100 ? &last : a + i };
        }
        printf("%a\n", until_done(jobs, b, n)), show("jobs", b, 8 * n);
    }
    mprotect(pages + 4096, 4096, PROT_READ);
    printf("%a\n", until_done(jobs, edge - 1, n));

    table = filled(16, 3), repair = move_table;
    rarely_calls(b, n), show("rarely", b, 8 * n);

    for (volatile int zeros = 0; zeros < 14; zeros += 3) printf("%lu\n", first_nonce(zeros, zeros));
    for (unsigned long i = 1; i < 99999; i++) { // runs: work past an early exit undone
        int steps = 0;
        for (unsigned long x = i; x != 1; steps++) x = x & 1 ? 3 * x + 1 : x / 2;
        if (steps > 200) { printf("%lu\n", i); break; }
    }

    kept = b, atexit(at_exit);
    checked(b, a, n);
    a[200] = -1, a[250] = -1, checked(b, a + 1, n);
}
