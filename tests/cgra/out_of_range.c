// Conversions and shifts. With an argument, some operands are out of range, after much has been written.
#include <math.h>
#include <stdint.h>
#include <stdio.h>

enum { N = 30003, STEPS = 3 };
float x[STEPS][N], marks[STEPS];
uint32_t places[N], words[N], counts[256];
int8_t bytes[N];
int total;

#define KERNEL __attribute__((noinline)) void
#define EACH for (int i = 0; i < n; i++)

KERNEL narrowed(int n) { EACH bytes[i] += (int8_t)x[STEPS - 1][i]; }
KERNEL widened(int n) { EACH words[i] += (uint32_t)(x[STEPS - 1][i] * 3e7f); }
KERNEL shifted(int n) { EACH words[i] += 0x12345678u << places[i]; }
KERNEL summed(int n) { int sum = 0; EACH sum += (int8_t)x[STEPS - 1][i]; total += sum; }
KERNEL counted(int n) { EACH counts[(uint8_t)x[STEPS - 1][i]]++; }
KERNEL clamped(int n) { EACH { float v = x[STEPS - 1][i]; bytes[i] += v > 0 ? v < 127 ? (int8_t)v : 127 : 0; } }
KERNEL nested(int n) { EACH { float v = x[STEPS - 1][i]; if (v >= 0 && v < 127 && (int8_t)v % 2) words[i]++; } }

KERNEL recursive(int n, int depth)
{
    if (depth)
        recursive(n, depth - 1);
    EACH bytes[i] += (int8_t)x[STEPS - 1][i] >> depth;
}

// The host stores between the launches.
KERNEL stepped(int n, int steps)
{
    for (int t = 0; t < steps; t++) {
        marks[t] += 1;
        EACH bytes[i] += (int8_t)x[t][i];
        EACH words[i] += bytes[n - 1 - i];
    }
}

static void show(const char *name)
{
    uint32_t hash = total;
    for (volatile int i = 0; i < N; i++)
        hash = hash * 31 + words[i] + bytes[i] + counts[i % 256];
    printf("%s %x %g %g\n", name, hash, marks[0], marks[STEPS - 1]);
}

int main(int argc, char **argv)
{
    volatile int n = N, steps = STEPS;
    for (volatile int i = 0; i < N; i++)
        x[0][i] = x[1][i] = x[2][i] = i % 128 + 0.5f, places[i] = i % 32;
    for (volatile int i = 0; argc > 1 && i < 64; i++)
        x[STEPS - 1][N - 200 + i] = (float[]){ 300, -1e9, NAN, 1e20 }[i % 4], places[N - 200 + i] = 32 + i;
#define RUN(name, ...) name(__VA_ARGS__), show(#name)
    RUN(narrowed, n), RUN(widened, n), RUN(shifted, n), RUN(summed, n), RUN(counted, n);
    RUN(clamped, n), RUN(nested, n), RUN(stepped, n, steps), RUN(recursive, n, steps / 2);
}
