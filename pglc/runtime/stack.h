/* What the calling thread's stack allows. */
#ifndef PGLC_STACK_H
#define PGLC_STACK_H

#include "internal.h"

/* The bytes of stack with which a worker can do whatever this thread could do from here, or 0 if this thread
 * must work alone. Only one thread at a time may ask. Unless `asks_kernel`, the stack's limit is taken to be
 * as it was, and handlers to run on the same stack. */
PGLC_HIDDEN size_t pglc_stack_for_workers(bool asks_kernel);

/* The bytes below the caller, or 0 if that is unknown. Only whoever has just hired the pool may ask. */
PGLC_HIDDEN size_t pglc_stack_left(void);

/* The same, for a caller that has not hired the pool. It is 0 on any other stack, and on one with no limit. */
PGLC_HIDDEN size_t pglc_main_stack_left(void);

#endif
