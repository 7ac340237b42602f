/* Starting a thread that the program does not notice. */
#ifndef PGLC_START_THREAD_H
#define PGLC_START_THREAD_H

#include "internal.h"

#include <pthread.h>
#include <signal.h>

/* Holds off cancellation and asynchronous signals. A thread started meanwhile never takes such a signal. */
typedef struct pglc_shield {
    sigset_t mask;
    int cancellation;
} pglc_shield;

PGLC_HIDDEN pglc_shield pglc_raise_shield(void);
PGLC_HIDDEN void pglc_lower_shield(const pglc_shield *shield);

/* Returns whether it started. */
PGLC_HIDDEN bool pglc_start_thread_on(pthread_t *thread, void *stack, size_t stack_bytes, void *(*body)(void *), void *argument);

/* Whether the program has a handler for the faults that region code can cause. */
PGLC_HIDDEN bool pglc_handles_faults(void);
PGLC_HIDDEN bool pglc_handles_signals(void);

/* Starting a thread calls malloc, which a signal handler may have interrupted. */
PGLC_HIDDEN bool pglc_may_be_in_signal_handler(void);

#endif
