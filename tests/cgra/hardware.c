/* Every opcode and every way to memory, on values that include IEEE 754's corners. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WIDE
typedef double real;
typedef int64_t whole;
typedef uint64_t word;
enum { FRACTION = 52 };
#else
typedef float real;
typedef int32_t whole;
typedef uint32_t word;
enum { FRACTION = 23 };
#endif

enum { COUNT = 1 << 15, BITS = 8 * sizeof(word) };
real a[COUNT], b[COUNT], c[COUNT], out[COUNT];
word p[COUNT], q[COUNT], r[COUNT];
unsigned char u[COUNT];
short h[COUNT];

#define KERNEL __attribute__((noinline)) void
#define EACH(i, n) for (int i = 0; i < (n); i++)
#define LANEWISE(name) __builtin_elementwise_##name

KERNEL sums(int n) { EACH(i, n) out[i] = i & 1 ? a[i] + b[i] : a[i] - b[i]; }
KERNEL products(int n) { EACH(i, n) out[i] = i & 1 ? a[i] * b[i] + c[i] : a[i] * b[i]; }
KERNEL quotients(int n) { EACH(i, n) out[i] = i & 3 ? a[i] / b[i] : LANEWISE(sqrt)(a[i]); }
KERNEL orders(int n) { EACH(i, n) out[i] = a[i] <= c[i] ? LANEWISE(min)(a[i], b[i] + 0) : LANEWISE(max)(b[i], (real)3); }
KERNEL converted(int n) { EACH(i, n) out[i] = i & 1 ? (real)(whole)p[i] : i & 2 ? (real)q[i] : (float)a[i]; }
KERNEL truncated(int n) { EACH(i, n) r[i] = a[i] > -1e9f && a[i] < 1e9f ? (whole)a[i] : 0; }
KERNEL divided(int n) { EACH(i, n / 4) r[i] = (whole)p[i] / ((whole)q[i] >> 9 | 2) * (p[i] % (q[i] | 1)); }
KERNEL shifted(int n) { EACH(i, n / 4) r[i] = (p[i] << (q[i] & 31)) ^ LANEWISE(max)((whole)p[i] >> 3, LANEWISE(abs)((whole)(q[i] >> 1))); }
KERNEL narrow(int n) { EACH(i, n / 4) h[n - 3 * i] += u[2 * i] - u[2 * i + 1]; }
KERNEL scattered(int n) { EACH(i, n / 16) r[u[i]] += p[(signed char)u[i] + 128]; }
KERNEL total(int n) { word sum = 7; EACH(i, n - 1) sum += p[i]; r[0] = sum; }
KERNEL triangle(int n) { EACH(i, n / 32) EACH(j, i) r[i] += p[j * 40 + i]; }
KERNEL halving(int n) { EACH(i, n / 32) { word s = 0; for (unsigned x = u[i]; x; x >>= 1) s += x; r[i] = s; } }

static word any(void) { return ((word)rand() << 16 << 16 ^ (word)rand() << 16 ^ rand()) >> (rand() % 4 ? 0 : rand() % BITS); }

/* The exponent is near an end of its range or near its middle, and the fraction often has few ones or few zeros. */
static real awkward(void)
{
    const word most = ((word)1 << (BITS - 1 - FRACTION)) - 1, fractions[] = { any(), any(), 0, -1, (word)1 << rand() % FRACTION, any() << 12 };
    const word exponents[] = { 0, rand() % 30, most - rand() % 9, most / 2 + rand() % 3, most / 2 + rand() % 61 - 30, rand() % most };
    const word bits = (word)rand() << (BITS - 1) | exponents[rand() % 6] << FRACTION | (fractions[rand() % 6] & (((word)1 << FRACTION) - 1));
    real value;
    memcpy(&value, &bits, sizeof value);
    return value == value ? value : NAN;
}

static void report(const char *name)
{
    uint64_t hash = 0;
    for (volatile int i = 0; i < COUNT; i++) {
        word bits = 0;
        if (out[i] == out[i])
            memcpy(&bits, &out[i], sizeof bits);
        hash = ((hash ^ hash >> 31) * 1000003 + bits + (out[i] != out[i])) * 1000003 + r[i] + h[i];
    }
    printf("%s %llx\n", name, (unsigned long long)hash);
}

#define RUN(name) name(n), report(#name)

int main(int argc, char **argv)
{
    const int n = atoi(argv[1]);
    for (int i = 0; i < COUNT; i++)
        a[i] = awkward(), b[i] = awkward(), c[i] = i % 3 ? awkward() : -a[i] * b[i], p[i] = any(), q[i] = any(), u[i] = rand();
    RUN(sums), RUN(products), RUN(quotients), RUN(orders), RUN(converted), RUN(truncated), RUN(divided);
    RUN(shifted), RUN(narrow), RUN(scattered), RUN(total), RUN(triangle), RUN(halving);
    return argc != 2;
}
