// The C library's generator is run ahead, and is left where the original loop would have left it.
#include "harness.h"

#include <pthread.h>

enum { N = 3000 };
static double out[N];

static double uniform(void) { return rand() / (RAND_MAX + 1.0); }

static double normal(void)
{
    double u, v, s;
    do u = 2 * uniform() - 1, v = 2 * uniform() - 1, s = u * u + v * v;
    while (s >= 1 || s == 0);
    return u * sqrt(-2 * log(s) / s);
}

KEEP static long darts(long n)
{
    long hits = 0;
    for (long i = 0; i < n; i++) { // runs: its generator run ahead
        double x = uniform(), y = uniform();
        hits += x * x + y * y <= 1;
    }
    return hits;
}

KEEP static double paths(int n, int steps)
{
    double sum = 0;
    for (int i = 0; i < n; i++) { // runs: its generator run ahead, its sums applied in order
        double price = 100;
        for (int k = 0; k < steps; k++) price *= exp(0.01 * sqrt(-2 * log(1 - uniform())) * cos(6 * uniform()));
        sum += fmax(price - 100, 0);
    }
    return sum;
}

KEEP static void rejection(int n)
{
    for (int i = 0; i < n; i++) // runs: its generator run ahead
        out[i] = weigh(normal()) + (i % 3 ? 0 : random() % 7);
}

KEEP static int until(int n, double limit)
{
    for (int i = 0; i < n; i++) { // runs: its generator run ahead, undone
        double x = uniform();
        if (sin(1000 * weigh(x)) > limit) return i;
        out[i] = x;
    }
    return -1;
}

KEEP static void reseeding(int n)
{
    for (int i = 0; i < n; i++) { // runs: its generator run ahead
        if (i % 1000 == 700) srand(i);
        out[i] = weigh(uniform());
    }
}

KEEP static double long_iterations(int n, int draws)
{
    double sum = 0;
    for (int i = 0; i < n; i++) {
        double own = 0;
        for (int k = 0; k < draws; k++) own += uniform();
        sum += own;
    }
    return sum;
}

KEEP static long darts48(long n)
{
    long hits = 0;
    for (long i = 0; i < n; i++) { // runs: its generator run ahead
        double x = drand48(), y = drand48();
        hits += x * x + y * y <= 1;
    }
    return hits;
}

KEEP static void every_kind(unsigned short own[3], unsigned *seed, int n)
{
    for (int i = 0; i < n; i++) { // runs: its generator run ahead
        double x = lrand48() * 0x1p-31;
        x += mrand48() * 0x1p-32, x += erand48(own), x += nrand48(own) * 0x1p-31;
        x += jrand48(own) * 0x1p-33, x += rand_r(seed) * 0x1p-31;
        out[i] = weigh(x > 2 ? x + drand48() : x);
    }
}

// Only the first three are linear, and so leap ahead. The last keeps bits that its mask has not reached.
KEEP static void congruences(unsigned long *wide, unsigned *narrow, unsigned long factor, int n)
{
    unsigned long masked = *wide, shifted = *wide, late = *wide;
    for (int i = 0; i < n; i++) { // runs: its generator run ahead
        *wide = *wide * factor + 3, *narrow = *narrow * 69069 - 5 + (*narrow << 7), masked = (masked * factor + 1) & 0xfffffffff;
        out[i] = weigh((*wide >> 60) * 0.1 + (*narrow >> 28) * 0.01 + (masked >> 30) * 0.001);
    }
    for (int i = 0; i < n; i++) { // runs: its generator run ahead
        shifted = shifted * factor + (shifted >> 9);
        out[i] += weigh((shifted >> 60) * 0.1);
    }
    for (int i = 0; i < n; i++) { // runs: its generator run ahead
        late = (late & 0xffffff) * factor + 1;
        out[i] += weigh((late >> 60) * 0.1);
    }
    printf("%lx %x %lx %lx %lx\n", *wide, *narrow, masked, shifted, late);
}

static void others(void)
{
    unsigned short own[3] = { 1, 2, 3 };
    unsigned seed = 9;
    unsigned long wide = -7;
    printf("%ld\n", darts48(20000)), printf("%a\n", drand48());
    srand48(77), every_kind(own, &seed, N), show("kinds", out, sizeof out);
    lcong48((unsigned short[]){ 9, 8, 7, 0x4321, 0x8765, 0xfedc, 5 });
    every_kind(own, &seed, N), show("kinds", out, sizeof out), printf("%ld\n", darts48(999));
    printf("%ld %x %x\n", lrand48(), own[2], seed);
    congruences(&wide, &seed, 6364136223846793005, N), show("congruences", out, sizeof out);
}

static void all(void)
{
    printf("%ld %d\n", darts(20000), rand());
    printf("%a %d\n", paths(300, 9), rand());
    rejection(N), show("rejection", out, sizeof out);
    for (volatile int i = 0; i < 4; i++) printf("%d %d\n", until(N, (double[]){ -2, 0.999, 0.99999, 2 }[i]), rand());
    reseeding(N), show("reseeding", out, sizeof out);
}

static void *count_draws(void *hits)
{
    *(long *)hits = darts(200000);
    return NULL;
}

int main(void)
{
    others();
    all();
    printf("%a %d\n", long_iterations(3, 1 << 21), rand());

    static int32_t states[3][64];
    for (volatile int i = 0; i < 3; i++) {
        initstate(5, (char *)states[i], (size_t[]){ 8, 256, 128 }[i]);
        all();
    }
    setstate((char *)states[0]);
    show("states", states, sizeof states);

    // However two threads share the draws, each is made once.
    long hits[2];
    pthread_t other;
    setstate((char *)states[2]);
    pthread_create(&other, NULL, count_draws, &hits[1]);
    count_draws(&hits[0]);
    pthread_join(other, NULL);
    printf("%d\n", rand());
}
