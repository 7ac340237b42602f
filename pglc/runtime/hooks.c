/* The runtime is compiled with these in place of atexit and pthread_atfork. glibc's own are linked statically,
 * so where the system built them without control-flow marks, they would cost the whole program its marks. */
#include "internal.h"

extern int __cxa_atexit(void (*function)(void *), void *argument, void *owner);
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *owner);
extern void __cxa_finalize(void *owner);

/* What the start-up files do, for a link that leaves them out: an unloaded library's hooks go with it. */
static void *own_handle = &own_handle;
PGLC_HIDDEN extern void *__dso_handle __attribute__((weak, alias("own_handle")));

__attribute__((destructor)) static void unload(void)
{
    if (__dso_handle == &own_handle)
        __cxa_finalize(__dso_handle);
}

PGLC_HIDDEN int pglc_atexit(void (*function)(void))
{
    return __cxa_atexit((void (*)(void *))function, (void *)0, __dso_handle);
}

PGLC_HIDDEN int pglc_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    return __register_atfork(prepare, parent, child, __dso_handle);
}
