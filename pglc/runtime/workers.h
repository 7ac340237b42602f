/* The lives of the pool's threads. Only whoever has the pool may call these. */
#ifndef PGLC_WORKERS_H
#define PGLC_WORKERS_H

#include "counter.h"

#include <pthread.h>
#include <setjmp.h>

typedef struct pglc_worker {
    _Alignas(128) pglc_counter invitations;
    bool has_own_cpu;
    int64_t next_move_ns;
    void (*serve)(struct pglc_worker *self);
    pthread_t thread;
    _Atomic long id; /* the kernel's; 0 until the thread runs */
    jmp_buf *_Atomic way_out;
    char *mapping; /* of its stack, which the next thread in this place takes over */
    size_t mapped_bytes;
} pglc_worker;

/* All zeros is none. */
typedef struct pglc_workers {
    _Atomic bool stopping; /* `serve` must return when it sees this */
    long process;
    int64_t count, places;              /* the threads not yet joined, and the most there have been */
    int64_t named;                      /* the threads that are known to have their name */
    size_t stack_bytes;                 /* that each has at least */
    pglc_worker each[PGLC_MAX_THREADS]; /* from 1 */
} pglc_workers;

/* Adds threads until there are `count`, and returns whether it could. Any that are running must have
 * `stack_bytes` already. */
PGLC_HIDDEN bool pglc_start_workers(pglc_workers *workers, int64_t count, int64_t cpus, size_t stack_bytes,
                                    size_t thread_local_bytes, void (*serve)(pglc_worker *));
PGLC_HIDDEN bool pglc_workers_are_running(const pglc_workers *workers);
PGLC_HIDDEN void pglc_ask_workers_to_stop(pglc_workers *workers);

/* A worker names itself when it first runs. Until then, it would be taken for one of the program's threads. */
PGLC_HIDDEN void pglc_name_late_workers(pglc_workers *workers);

/* Returns when the kernel no longer counts them. Safe in a signal handler. `by_force` takes each out of
 * whatever it is doing. */
PGLC_HIDDEN void pglc_stop_workers(pglc_workers *workers, bool by_force);
PGLC_HIDDEN void pglc_free_workers(pglc_workers *workers);

/* For a forked child, where the threads do not exist. */
PGLC_HIDDEN void pglc_forget_workers(pglc_workers *workers);

#endif
