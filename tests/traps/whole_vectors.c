// Trap: whole vectors must not reach a field, an element or a page that the loop leaves alone.
// flags: -march=native
#include "trap.h"
#include <sys/mman.h>

enum { PAGE = 4096, PAGES = 24, COUNT = PAGES * PAGE / sizeof(int) };

/* Only raised elements are stored, and none of those is on a read-only page. */
KERNEL static void raise_to(int *v, const int *least, int n)
{
    for (int i = n - 1; i >= 0; i--)
        if (v[i] < least[i] + v[i] / 4)
            v[i] = least[i] * least[i] % 1021 + 2000;
}

/* Two of three fields, so the last record need not be whole. */
KERNEL static void rotate(float *v, int n)
{
    for (int i = 0; i < n; i++) {
        float x = v[3 * i], y = v[3 * i + 1];
        v[3 * i] = x / (2 + y * y), v[3 * i + 1] = y / (2 + x * x);
    }
}

/* The second field is computed from the first as it was just stored, which `other` may be. */
KERNEL static void chained(double *v, int n, int other)
{
    for (int i = 0; i < n; i++) {
        v[2 * i] = v[2 * i + 1] / (3 + v[2 * i]);
        v[2 * i + 1] = v[2 * i + (other & 1)] / (5 + v[2 * i + 1]);
    }
}

KERNEL static void stretch(float *out, const float *in, int first, int n)
{
    for (int i = first; i < n; i++)
        out[i] = in[i / 4] / (2 + in[i % 64 + n / 4 - 64]);
}

int main(void)
{
    static int least[COUNT];
    static float out[4 * COUNT];
    char *all = mmap(0, (PAGES + 1) * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *end = all + PAGES * PAGE;
    mprotect(end, PAGE, PROT_NONE);
    for (volatile int shift = 0; shift < 5; shift++) {
        int *v = (int *)all;
        FILL_WHOLES(v, COUNT, 1000);
        for (volatile int i = 0; i < COUNT; i++)
            least[i] = i * sizeof(int) / PAGE % 2 ? -5 : (int)(noise(i + 7) % 1000);
        for (volatile int page = 1; page < PAGES; page += 2)
            mprotect(all + page * PAGE, PAGE, PROT_READ);
        raise_to(v, least, COUNT - shift);
        show("raised", all, PAGES * PAGE);
        mprotect(all, PAGES * PAGE, PROT_READ | PROT_WRITE);

        const int records = COUNT / 96 * 32 - shift;
        FILL_REALS((float *)all, COUNT, shift);
        rotate((float *)end - (3 * records - 1), records);
        stretch(out, (float *)all, shift, 4 * COUNT);
        show("rotated", all, PAGES * PAGE), SHOW(out);
        FILL_REALS((double *)all, COUNT / 2, shift);
        chained((double *)all, COUNT / 4, shift);
        show("chained", all, PAGES * PAGE);
    }
}
