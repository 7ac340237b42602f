// Conversions and shifts. With an argument, some of their operands are out of range.
#include <math.h>
#include <stdint.h>
#include <stdio.h>

enum { N = 203 };

#define LOOP(name, from, to, value)                                                                                    \
    __attribute__((noinline)) void name(int n, const from *restrict in, to *restrict out)                             \
    {                                                                                                                  \
        for (int i = 0; i < n; i++) {                                                                                  \
            from x = in[i];                                                                                            \
            out[i] = value;                                                                                            \
        }                                                                                                              \
    }
#define RUN(name, from, to, ...)                                                                                       \
    for (volatile int each = 0; each < sizeof(from[]){ __VA_ARGS__ } / sizeof(from); each++) {                         \
        from in[N];                                                                                                    \
        to out[N];                                                                                                     \
        for (volatile int i = 0; i < N; i++)                                                                           \
            in[i] = i % 2 ? 5 : (from[]){ __VA_ARGS__ }[each];                                                         \
        name(n, in, out);                                                                                              \
        printf(#name " %d: %llx %llx\n", each, (long long)out[0], (long long)out[N - 1]);                              \
    }

// The least value of each type, and the power of two that follows its greatest.
#define CONVERSIONS(X)                                                                                                 \
    X(float, int8_t, -0x1p7, 0x1p7) X(float, uint8_t, 0, 0x1p8) X(double, int16_t, -0x1p15, 0x1p15)                    \
    X(float, uint16_t, 0, 0x1p16) X(float, int32_t, -0x1p31, 0x1p31) X(double, int32_t, -0x1p31, 0x1p31)               \
    X(float, uint32_t, 0, 0x1p32) X(double, int64_t, -0x1p63, 0x1p63) X(double, uint64_t, 0, 0x1p64)
#define DEFINE(from, to, least, end) LOOP(from##_##to, from, to, (to)x ^ i)
#define BEFORE(from, x) _Generic((from)0, float: nextafterf, double: nextafter)(x, 0)
#define INSIDE(from, to, least, end) RUN(from##_##to, from, to, least - 0.75, BEFORE(from, end))
#define OUTSIDE(from, to, least, end) RUN(from##_##to, from, to, NAN, INFINITY, -INFINITY, end, least * 1.001 - 1, 3 * end + 9)

CONVERSIONS(DEFINE)
LOOP(clamped, float, uint8_t, x > 0 ? x < 255 ? (uint8_t)x : 255 : 0)
LOOP(shifted, uint32_t, uint32_t, 0x12345678u << x ^ 0x87654321u >> x)

int main(int argc, char **argv)
{
    volatile int n = N;
    if (argc > 1) {
        CONVERSIONS(OUTSIDE)
        RUN(shifted, uint32_t, uint32_t, 32, 35, -1)
    } else {
        CONVERSIONS(INSIDE)
        RUN(shifted, uint32_t, uint32_t, 0, 31)
        RUN(clamped, float, uint8_t, NAN, -1e9, 300)
    }
}
