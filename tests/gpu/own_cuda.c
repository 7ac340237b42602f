// A program that uses CUDA itself, around a region. Usage: own_cuda reset|capture|fork
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LINKED
int cuInit(unsigned);
int (*volatile linked)(unsigned) = cuInit;
#define DRIVER NULL
#else
#define DRIVER dlopen("libcuda.so.1", RTLD_NOW)
#endif
#define CUDA(name, ...) printf(#name " %d\n", ((int (*)())dlsym(DRIVER, #name))(__VA_ARGS__))

static unsigned cells[100000];

__attribute__((noinline)) static void stir(int n, int steps)
{
    for (int i = 0; i < n; i++)
        for (int step = 0; step < steps; step++)
            cells[i] = cells[i] * 3 + (cells[i] >> 5) + i;
}

static void *start(void)
{
    void *context = NULL;
    CUDA(cuInit, 0);
    CUDA(cuDevicePrimaryCtxRetain, &context, 0);
    CUDA(cuCtxPushCurrent_v2, context);
    return context;
}

int main(int argc, char **argv)
{
    volatile int n = 50000, steps = 20;
    void *stream, *graph, *current;
    uint64_t own;
    if (argv[1][0] == 'f') {
        stir(n, steps);
        if (!fork())
            return start(), 0;
        wait(NULL);
    }
    void *context = start();
    if (argv[1][0] == 'r') {
        stir(n, steps);
        CUDA(cuDevicePrimaryCtxReset_v2, 0);
        stir(n, steps);
    } else if (argv[1][0] == 'c') {
        CUDA(cuStreamCreate, &stream, 0);
        CUDA(cuStreamBeginCapture_v2, stream, 0);
        stir(n, steps);
        stir(2 * n, steps);
        CUDA(cuStreamEndCapture, stream, &graph);
    }
    stir(2 * n, steps);
    unsigned mode = 0;
    CUDA(cuThreadExchangeStreamCaptureMode, &mode);
    CUDA(cuMemAlloc_v2, &own, (size_t)16);
    CUDA(cuCtxPopCurrent_v2, &current);
    printf("%u %u %d\n", cells[777], mode, current == context);
}
