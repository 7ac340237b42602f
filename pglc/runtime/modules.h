/* What the program and its loaded libraries mean for worker threads. */
#ifndef PGLC_MODULES_H
#define PGLC_MODULES_H

#include "internal.h"

#include <setjmp.h>

typedef struct pglc_modules {
    size_t thread_local_bytes; /* which the C library takes out of each thread's stack */
    bool may_need_one_thread;  /* one of them calls a function that can fail if there are several */
    bool may_change_stacks;    /* or one that changes the stack's limit, or where handlers run */
    bool may_jump;             /* the program calls longjmp in the module that holds the runtime */
    bool may_leave_unseen;     /* or there calls a function by which a handler leaves, and no cleanup runs */
} pglc_modules;

/* Only one thread at a time may ask, and not from a signal handler. */
PGLC_HIDDEN pglc_modules pglc_survey_modules(void);

/* The runtime's own longjmp: by this name whatever _FORTIFY_SOURCE says, so that `may_jump` does not count it. */
extern _Noreturn void pglc_jump(jmp_buf target, int value) __asm__("_longjmp");

#endif
