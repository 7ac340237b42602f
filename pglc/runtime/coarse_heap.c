/* A chunk may allocate memory only where that has no effect that the program could see, which a wrapped or
 * replaced allocator may have. */
#include "coarse.h"
#include "loaded.h"

#include <stdlib.h>

/* A C program has none of these. */
#define WEAK __attribute__((weak))
WEAK void _Znwm(void), _Znam(void), _ZdlPv(void), _ZdaPv(void), _ZdlPvm(void), _ZdaPvm(void);

int32_t pglc_has_plain_heap;

PGLC_AT_LOAD static void look_at_allocators(void)
{
    const uintptr_t functions[] = {
        (uintptr_t)malloc, (uintptr_t)calloc, (uintptr_t)free, (uintptr_t)_Znwm, (uintptr_t)_Znam,
        (uintptr_t)_ZdlPv, (uintptr_t)_ZdaPv, (uintptr_t)_ZdlPvm, (uintptr_t)_ZdaPvm,
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (functions[i] && !pglc_is_in_library(functions[i], "libc.so.\0libstdc++.so\0libc++\0libjemalloc\0libtcmalloc\0libmimalloc\0"))
            return;
    pglc_has_plain_heap = 1;
}

void *pglc_new(size_t bytes) { return malloc(bytes); }
void pglc_delete(void *memory) { free(memory); }
