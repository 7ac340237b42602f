/* Finds the state of glibc's drand48, which a coarse loop then steps as it would a generator of the program's own. */
#include "coarse.h"
#include "loaded.h"
#include "system.h"

#include <stdlib.h>

/* These must not make the linker take an archive's member that the program does not ask for. */
#pragma weak drand48
#pragma weak erand48
#pragma weak lrand48
#pragma weak nrand48
#pragma weak mrand48
#pragma weak jrand48
#pragma weak seed48
#pragma weak rand_r

void *pglc_generator48;

static int calls_seed48(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    return pglc_loaded_imports(pglc_loaded_from(module), "seed48\0");
}

/* seed48 returns the place of a copy of the old state, which lies beside the state itself. It also puts the standard
 * factor back, and overwrites what an earlier caller of seed48 may still want to read. */
PGLC_AT_LOAD static void find_state(void)
{
    const uintptr_t functions[] = {
        (uintptr_t)drand48, (uintptr_t)erand48, (uintptr_t)lrand48, (uintptr_t)nrand48,
        (uintptr_t)mrand48, (uintptr_t)jrand48, (uintptr_t)seed48,  (uintptr_t)rand_r,
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (!pglc_is_in_library(functions[i], "libc.so.6\0"))
            return;
    unsigned short zero[3] = { 0 }, one[3] = { 1 };
    nrand48(zero), nrand48(one);
    bool is_standard = !memcmp(zero, (unsigned short[]){ 11, 0, 0 }, sizeof zero) &&
                       !memcmp(one, (unsigned short[]){ 0xe66d + 11, 0xdeec, 5 }, sizeof one);
    if (!is_standard || !pglc_caller_is_alone() || dl_iterate_phdr(calls_seed48, NULL))
        return;
    struct drand48_data *state = (void *)((char *)seed48(zero) - offsetof(struct drand48_data, __old_x));
    memcpy(state->__x, state->__old_x, sizeof state->__x);
    pglc_generator48 = state;
}
