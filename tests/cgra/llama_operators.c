/* Calls each of examples/llama's operators once, and prints a hash of every array. */
#include "../../examples/llama/operators.c"

#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 2048 };
static struct { float a[COUNT], b[COUNT], c[COUNT], out[COUNT], spare[COUNT]; int8_t p[COUNT], q[COUNT]; } d;

static void report(const char *name)
{
    uint64_t hash = 0;
    for (const volatile uint32_t *at = (void *)&d; at < (uint32_t *)(&d + 1); at++)
        hash = hash * 1000003 + *at;
    printf("%s %llx\n", name, (unsigned long long)hash);
}

#define RUN(name, ...) name(__VA_ARGS__), report(#name)

int main(int argc, char **argv)
{
    const int n = atoi(argv[1]), m = atoi(argv[2]);
    for (int i = 0; i < COUNT; i++)
        d.a[i] = rand() % 2001 / 1000.f - 1, d.b[i] = rand() % 2001 / 500.f - 2, d.c[i] = rand() % 99 / 99.f, d.q[i] = rand();
    RUN(matvec, m, n, d.a, d.b, d.out), RUN(quantise, 2, d.a, d.p, d.spare);
    RUN(matvec_int8, m, 2, d.q, d.c, d.p, d.spare, d.out), RUN(rmsnorm, n, 1e-5f, d.a, d.b, d.out);
    RUN(rope_angles, n, 7, d.c, d.out, d.spare), RUN(rope, 2, m, d.a, d.b, d.c, d.out);
    RUN(attention_scores, 2, 2, m, 6, 0.3f, d.a, d.b, d.out), RUN(softmax, 2, n, d.out, d.spare);
    RUN(attention_mix, 2, 2, m, 6, d.a, d.b, d.out), RUN(swiglu, n, d.a, d.b), RUN(add, n, d.a, d.out);
    printf("argmax %d\n", argmax(n, d.out));
    return argc != 3;
}
