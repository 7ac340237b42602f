// Trap: searches that stop at the first or last element, with an unreadable page just past the exit.
// flags: -march=native
#include "trap.h"
#include <math.h>
#include <sys/mman.h>

enum { PAGE = 4096, ROOM = 2 * PAGE };

struct item {
    short key, value, spare;
};

KERNEL long agree(const char *p, const char *q, int most)
{
    int n = 0;
    while (n < most && p[n] == q[n])
        n++;
    return n;
}

/* The second string is not read where the first has ended. */
KERNEL long differ(const char *p, const char *q)
{
    const char *start = p;
    while (*p && *p == *q)
        p++, q++;
    return p - start;
}

KERNEL long backwards(const int *v, long last, int key)
{
    for (long i = last; i >= 0; i--)
        if (v[i] == key)
            return i;
    return -1;
}

KERNEL long member(const struct item *begin, const struct item *end, short value)
{
    for (const struct item *each = begin; each != end; each++)
        if (each->value == value)
            return each - begin;
    return -1;
}

KERNEL long word(const char *text)
{
    for (size_t at = 0;; at++)
        switch (text[at]) {
        case ' ': case '\n': case 0: return at;
        case '\\': return -at;
        }
}

/* The counter wraps around, and the search goes on from the start. */
KERNEL long wrapping(const char *ring, unsigned char from)
{
    while (ring[from])
        from++;
    return from;
}

KERNEL long settled(const double *now, const double *before, unsigned count)
{
    for (unsigned i = 0; i <= count; i++)
        if (fabs(now[i] - before[i]) > 0.5)
            return i;
    return -1;
}

static char *between_unreadable_pages(void)
{
    char *all = mmap(0, ROOM + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(all + PAGE, ROOM, PROT_READ | PROT_WRITE);
    return all + PAGE;
}

int main(void)
{
    char *a = between_unreadable_pages(), *b = between_unreadable_pages();
    for (volatile int length = 1; length < 1024; length += length < 80 ? 1 : 157)
        for (volatile int stop = 0; stop <= length; stop += length - stop < 40 ? 1 : 13) {
            const int n = length, at = stop < n ? stop : n - 1;
            long found[10];
            memset(a, 'x', ROOM), memset(b, 'x', ROOM);
            char *p = a + ROOM - n, *q = b + ROOM - at - 1;
            found[0] = agree(p, b + PAGE - 20, n);
            q[at] = 'y';
            found[1] = agree(p, q, 1 << 30);
            p[at] = 0;
            q[at] = 'x';
            found[2] = differ(p, b + ROOM - at);
            p[at] = " \n\\"[n % 3];
            found[3] = word(p);
            a[ROOM - 256 + at % 256] = 0;
            found[4] = wrapping(a + ROOM - 256, (unsigned char)n);

            int *v = memset(a, 0, ROOM);
            v[at] = 7;
            found[5] = backwards(v, n - 1, 7 + (stop == n));
            found[6] = backwards(v + at - 5000, 5000 + n - 1 - at, 7);
            struct item *items = (struct item *)((char *)memset(a, 0, ROOM) + ROOM) - n;
            items[at].value = items[at / 2].key = items[at / 2].spare = 9;
            found[7] = member(items, items + n, 9 + (stop == n));
            double *now = (double *)((char *)memset(a, 0, ROOM) + ROOM) - n, *before = memset(b, 0, ROOM);
            now[at / 2] = NAN;
            found[8] = settled(now, before, n - 1);
            now[at] = -1;
            found[9] = settled(now, before, -1);
            SHOW(found);
        }
}
