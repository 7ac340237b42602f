/* Calls each kernel in each rounding mode, and then on NaNs. FLAGS is how it reads the exception flags,
 * and BEFORE is what it does before each call. */
#include "kernels.h"

#include <dlfcn.h>
#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef LIBRARY
#define NAMED(name) (kernel *)dlsym(dlopen(LIBRARY, RTLD_NOW), #name)
#else
#define NAMED(name) name
#endif

#define OPENED(library, name) ((int (*)(int))dlsym(dlopen(library, RTLD_NOW), #name))

int flags_by_helper(void);

enum { N = 203 };

/* With `any_nan`, all NaNs count as one value. */
static void run(const char *name, kernel *loop, const double *x, int mode, int any_nan)
{
    double *y = calloc(N, sizeof *y);
    fesetround(mode);
    BEFORE;
    loop(N, x, y);
    int flags = FLAGS;
    fesetround(FE_TONEAREST);
    uint64_t sum = 0, bits;
    for (int i = 0; i < N; i++) {
        memcpy(&bits, &y[i], sizeof bits);
        sum = (sum ^ (any_nan && isnan(y[i]) ? 1 : bits)) * 1099511628211u;
    }
    printf("%s, mode %x: %016llx, flags %x\n", name, mode, (unsigned long long)sum, flags);
    free(y);
}

#define RUN(name, mode, any_nan) run(#name, NAMED(name), x, mode, any_nan)

int main(void)
{
    static const int modes[] = { FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO };
    double x[N];
    for (int i = 0; i < N; i++)
        x[i] = i + 0.5;
    for (const int *mode = modes; mode < modes + 4; mode++) {
        RUN(masked, *mode, 0);
        RUN(padded, *mode, 0);
        RUN(speculated, *mode, 0);
        RUN(rounded, *mode, 0);
        RUN(whole, *mode, 0);
    }
    const uint64_t nans[] = { 0x7ff8000000000000, 0xfff8000000000000, 0x7ff8000000001234, 0x7ff0000000000001 };
    for (int i = 0; i < 8; i++)
        memcpy(&x[i * 23 + 4], &nans[i % 4], sizeof *x);
    RUN(product, FE_TONEAREST, 1);
    RUN(moved, FE_TONEAREST, 0);
}
