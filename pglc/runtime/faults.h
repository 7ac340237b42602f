/* Work that may never have been meant to run. A fault in it only stops it, and if the fault is a real one, the
 * original code meets it again. */
#ifndef PGLC_FAULTS_H
#define PGLC_FAULTS_H

#include "internal.h"

#include <pthread.h>
#include <setjmp.h>

typedef struct pglc_attempt {
    _Atomic pthread_t thread; /* while it runs */
    jmp_buf recovery;
} pglc_attempt;

#pragma GCC visibility push(hidden)

/* For so many attempts, which lie `stride` bytes apart. Returns false if faults cannot be caught, or are being
 * caught for other attempts. The pool looks at the program's handlers when it is hired, so that comes first. */
bool pglc_catch_faults(pglc_attempt *first, int64_t stride, int64_t count);

/* Gives the program its own handlers back, if these attempts have them. */
void pglc_stop_catching_faults(const pglc_attempt *first);

/* Returns what `work` does, or false if it is stopped. */
bool pglc_survives(pglc_attempt *attempt, bool (*work)(void *), void *argument);
_Noreturn void pglc_stop_attempt(pglc_attempt *attempt);

#pragma GCC visibility pop

#endif
