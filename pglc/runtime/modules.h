/* What the program and its loaded libraries mean for worker threads. */
#ifndef PGLC_MODULES_H
#define PGLC_MODULES_H

#include "internal.h"

typedef struct pglc_modules {
    size_t thread_local_bytes; /* which the C library takes out of each thread's stack */
    bool may_need_one_thread;  /* one of them calls a function that can fail if there are several */
    bool may_change_stacks;    /* or one that changes the stack's limit, or where handlers run */
    bool may_jump;             /* the runtime's own module calls longjmp */
} pglc_modules;

/* Only one thread at a time may ask, and not from a signal handler. */
PGLC_HIDDEN pglc_modules pglc_survey_modules(void);

#endif
