/* Nests that are no chain of fixed counts, loops that no guard can protect, and operations that no unit has.
 * With -DWIDE, the reals are doubles and the integers have 64 bits. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef WIDE
typedef double real;
typedef int64_t whole;
typedef uint64_t word;
#else
typedef float real;
typedef int32_t whole;
typedef uint32_t word;
#endif

#define KERNEL __attribute__((noinline))
#define EACH(i, n) for (int i = 0; i < (n); i++)
#define APPLY(name, type, value) KERNEL void name(int n, type *a, type *b, type *c) { EACH(i, n) c[i] = value; }
#define LANEWISE(name) __builtin_elementwise_##name

KERNEL void lower(int n, real *a, real *b, real *c) { EACH(i, n) EACH(j, i) c[i] += a[i * n + j] * b[j]; }
KERNEL void upper(int n, real *a, real *c) { EACH(i, n) for (int j = i; j < n; j++) c[i] += a[i] * a[j]; }
KERNEL void chosen_rows(int n, whole *p, real *a, real *c)
{
    EACH(i, n) if (p[i] & 1) { real s = 1; EACH(j, n) s += a[i * n + j]; c[i] = s; } else c[i] = -1;
}
KERNEL void sparse(int n, int *starts, int *columns, real *a, real *b, real *c)
{
    EACH(i, n) { real s = 0; for (int k = starts[i]; k < starts[i + 1]; k++) s += a[k] * b[columns[k]]; c[i] = s; }
}
KERNEL void escape(int n, real *a, whole *q)
{
    EACH(i, n) { real z = 0; int steps = 0; while (z * z < 4 && steps < 30) z = z * z + a[i], steps++; q[i] = steps; }
}
KERNEL whole euclid(int n, word *p, word *q)
{
    whole sum = 0;
    EACH(i, n) { word x = p[i], y = q[i]; while (y) { word t = x % y; x = y, y = t; } sum += x; }
    return sum;
}
KERNEL void two_loops(int n, word *p, word *q)
{
    EACH(i, n) {
        word x = p[i] | 1 << 20, count = 0;
        while (x % 2 == 0) x /= 2, count++;
        if (count > 1) do x >>= 3, count += 10; while (x > 99);
        q[i] = x + count;
    }
}
KERNEL int collatz(word x) { int steps = 0; while (x > 1) x = x & 1 ? 3 * x + 1 : x / 2, steps++; return steps; }
/* Its callers may pass one array for both. */
KERNEL void bump(int n, int *from, int *to) { EACH(i, n) to[from[to[i]]] = i; }
KERNEL real helper(real x, real y) { return x > y ? x - y : y * 3; }
APPLY(calling, real, helper(a[i], b[i]))

APPLY(add_saturated, whole, LANEWISE(add_sat)(a[i], b[i]))
APPLY(subtract_saturated, whole, LANEWISE(sub_sat)(a[i], b[i]))
APPLY(unsigned_saturated, word, LANEWISE(add_sat)(a[i], b[i]) ^ LANEWISE(sub_sat)(a[i], b[i]))
APPLY(short_saturated, short, a[i] + b[i] > 32767 ? 32767 : a[i] + b[i] < -32768 ? -32768 : a[i] + b[i])
APPLY(rotated, word, LANEWISE(fshl)(a[i], b[i], b[i]) + LANEWISE(fshr)(a[i], b[i], a[i]) + LANEWISE(fshl)(a[i], a[i], (word)5))
APPLY(reversed, word, LANEWISE(bitreverse)(a[i]) + __builtin_bswap32(b[i]))
APPLY(zeros, word, __builtin_clzg(a[i] >> (b[i] & 31), 8 * (int)sizeof(word)) + 100 * __builtin_ctzg(b[i] << (a[i] & 31), 8 * (int)sizeof(word)))
APPLY(ones, word, __builtin_popcountg(a[i]))
APPLY(floors, real, LANEWISE(floor)(a[i]))
APPLY(ceilings, real, LANEWISE(ceil)(a[i]))
APPLY(rounds, real, LANEWISE(round)(a[i]))
APPLY(evens, real, LANEWISE(rint)(a[i]) - LANEWISE(trunc)(b[i]))
APPLY(quotients, whole, a[i] / (b[i] >> 20 | 2) + (whole)((word)a[i] % ((word)b[i] >> 9 | 1)))
KERNEL void converted(int n, whole *p, real *a, real *c) { EACH(i, n) c[i] = (real)p[i] / (real)(word)(p[i] | 1) + (whole)(a[i] * 99) + (float)a[i]; }

#ifdef WIDE
struct node { struct node *next; double value; };
KERNEL double chase(struct node *at) { double s = 0; for (; at; at = at->next) s += at->value; return s; }
KERNEL double column(int n, double **rows) { double s = 0; EACH(i, n) s += sqrt(fabs(rows[i][3])); return s; }
#endif

enum { COUNT = 1 << 12 };
static struct { real a[COUNT], b[COUNT], c[COUNT], halves[COUNT]; whole p[COUNT], q[COUNT], r[COUNT]; int starts[COUNT], columns[COUNT]; } d;

static void report(const char *name, double result)
{
    uint64_t hash = 0;
    for (const volatile uint32_t *at = (void *)&d; at < (uint32_t *)(&d + 1); at++)
        hash = hash * 1000003 + *at;
    printf("%s %a %llx\n", name, result, (unsigned long long)hash);
}

#define RUN(name, ...) (name(__VA_ARGS__), report(#name, 0))
#define SHOW(name, ...) report(#name, name(__VA_ARGS__))

int main(int argc, char **argv)
{
    const int n = atoi(argv[1]), m = atoi(argv[2]);
    for (int i = 0; i < COUNT - 1; i++) {
        d.a[i] = rand() % 2001 / (real)1000 - 1, d.b[i] = rand() % 2001 / (real)100 - 10;
        d.halves[i] = i % 5 ? (rand() % 41 - 20) / (real)4 : (real[]){ -0.0, 0.49999997f, 8388607.5f, -3e30f, INFINITY, 4503599627370495.5 }[i % 6];
        d.p[i] = (word)rand() * (word)0x9e3779b97f4a7c15, d.q[i] = (word)rand() * (word)0x9e3779b97f4a7c15;
        d.starts[i + 1] = (d.starts[i] + rand() % 6) % COUNT, d.columns[i] = rand() % COUNT;
    }
    word *p = (word *)d.p, *q = (word *)d.q, *r = (word *)d.r;
    RUN(lower, m, d.a, d.b, d.c), RUN(upper, m, d.a, d.c), RUN(chosen_rows, m, d.p, d.a, d.c);
    RUN(sparse, n, d.starts, d.columns, d.a, d.b, d.c), RUN(escape, n, d.a, d.r), SHOW(euclid, n, p, q);
    RUN(two_loops, n, p, r), SHOW(collatz, n), RUN(bump, n, d.columns, d.columns), RUN(calling, n, d.a, d.b, d.c);
    RUN(add_saturated, n, d.p, d.q, d.r), RUN(subtract_saturated, n, d.p, d.q, d.r), RUN(unsigned_saturated, n, p, q, r);
    RUN(short_saturated, n, (short *)p, (short *)q, (short *)r), RUN(rotated, n, p, q, r), RUN(reversed, n, p, q, r);
    RUN(zeros, n, p, q, r), RUN(ones, n, p, q, r), RUN(floors, n, d.halves, d.b, d.c), RUN(ceilings, n, d.halves, d.b, d.c);
    RUN(rounds, n, d.halves, d.b, d.c), RUN(evens, n, d.halves, d.b, d.c), RUN(quotients, n, d.p, d.q, d.r);
    RUN(converted, n, d.p, d.a, d.c);
#ifdef WIDE
    static struct node nodes[64];
    static double *rows[64];
    for (volatile int i = 0; i < 64; i++)
        nodes[i] = (struct node){ i * 5 % 64 == 59 ? NULL : &nodes[(i * 5 + 1) % 64], d.a[i] }, rows[i] = d.a + i * 37 % 101;
    SHOW(chase, nodes), SHOW(column, m, rows);
#endif
    return argc != 3;
}
