// Loops in which few iterations pass a test. Those marked SIEVE must make that test in SIMD lanes.
#include "../traps/trap.h"

#include <errno.h>
#include <math.h>
#include <sys/mman.h>

#define SIEVE KERNEL
enum { PAGE = 4096, ROOM = 4 * PAGE };

typedef struct {
    double (*place)[3], (*force)[3];
    int count;
} atoms;

// The forces may lie over the places, or over the record itself.
SIEVE double pairs(atoms *all, int i, double reach)
{
    double energy = 0;
    for (int j = 0; j < all->count; j++) {
        if (j == i) continue;
        double apart[3], square = 0;
        for (int k = 0; k < 3; k++) apart[k] = all->place[i][k] - all->place[j][k], square += apart[k] * apart[k];
        if (sqrt(square - 0.01) > reach) continue;
        for (int k = 0; k < 3; k++) all->force[i][k] -= apart[k] / 8, all->force[j][k] += apart[k] / 2;
        energy += square;
    }
    return energy;
}

KERNEL void settle(float *ends) { ends[0] += 0.01f, ends[1] -= 0.01f; }

// Each survivor moves the bars for the rest, and may move later items too.
SIEVE long extremes(const float *v, long n, float *ends)
{
    long trace = 0;
    for (long i = 0; i < n; i++) {
        if (v[i] > ends[0]) ends[0] = v[i], trace = trace * 3 + i, settle(ends);
        if (v[i] < ends[1]) ends[1] = v[i], trace = trace * 5 + i;
    }
    return trace;
}

// The output may run ahead of the input, and the loop may stop just short of an unreadable page.
SIEVE long keep(const short *v, unsigned n, short *kept, short bar, short last)
{
    long count = 0;
    for (unsigned i = 0; i < n; i++)
        if (v[i] > bar) {
            kept[count++] = v[i] - 300, bar++;
            if (v[i] == last) break;
        }
    return count;
}

// The second array is read only where the first allows it, and a survivor cuts the loop short.
SIEVE void report(const char *is_present, const int *v, int *n)
{
    for (int i = 0; i < *n; i++)
        if (is_present[i] && v[i] > 950) printf("%d ", i), *n -= v[i] & 1;
}

// Only a place whose first letter matches needs the inner loop.
SIEVE int find(const char *text, int n, const char *word, int length)
{
    for (int i = 0; i + length <= n; i++) {
        int j = 0;
        while (j < length && text[i + j] == word[j]) j++;
        if (j == length) return i;
    }
    return -1;
}

// Clang gives this one SIMD lanes itself.
KERNEL void clip(float *v, int n)
{
    for (int i = 0; i < n; i++)
        if (v[i] > 0.9f) v[i] = 0.9f;
}

static char *before_unreadable_page(void)
{
    char *all = mmap(0, ROOM + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(all, ROOM, PROT_READ | PROT_WRITE);
    return all + ROOM;
}

int main(void)
{
    char *end = before_unreadable_page(), *other = before_unreadable_page();
    for (volatile int length = 1; length < 600; length += length < 70 ? 1 : 53) {
        const int n = length;
        for (volatile int way = 0; way < 3; way++) {
            atoms all = { (double (*)[3])end - n, way ? (double (*)[3])end - n - (way == 2) * 5 : (double (*)[3])other - n, n };
            if (way == 1) all.place -= 9, all.force = all.place + 9;
            FILL_REALS((double *)(end - ROOM), ROOM / 8, n);
            errno = 0;
            double energy = pairs(&all, n / 3, 0.6);
            printf("%a %d ", energy, errno), show("forces", all.force, 24 * n);

            float *v = (float *)end - n, apart[2], *ends = way && n > 1 ? v + (n - 2) / way : apart;
            FILL_REALS(v, n, n);
            ends[0] = 0.8f, ends[1] = -0.8f, v[n / 4] = way ? v[n / 4] : NAN;
            printf("%ld ", extremes(v, n, ends)), clip(v, n), show("items", v, 4 * n);

            short *whole = (short *)end - n, *kept = way == 1 ? whole + n / 2 : (short *)other - n;
            FILL_WHOLES(whole, n, 1000);
            whole[way == 2 ? 0 : n - 1] = 9999;
            long count = keep(whole, way == 1 ? n / 2 + n / 3 : -1, kept, 800, 9999);
            show("kept", kept, 2 * count);
        }
        FILL_WHOLES(end - n, n, 11);
        for (volatile int size = 0; size < 6 && size <= n; size++) printf("%d ", find(end - n, n, end - size, size));
        char *is_present = other - 2 * n;
        int *v = (int *)end - n, count = 2 * n;
        FILL_WHOLES(v, n, 1000);
        memset(is_present, 0, 2 * n), memset(is_present, 1, n);
        report(is_present, v, &count), printf("%d\n", count);
    }
}
