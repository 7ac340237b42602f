/* Running one job of a region on several threads: how many, and what comes back from them. */
#ifndef PGLC_TEAM_H
#define PGLC_TEAM_H

#include "call.h"
#include "counter.h"

/* glibc runs a cleanup of this older kind when longjmp passes over it, as well as on cancellation and
 * pthread_exit. So a handler that leaves a region is noticed with no system call and no delay to the signal. */
extern void _pthread_cleanup_push(struct _pthread_cleanup_buffer *, void (*routine)(void *), void *argument);
extern void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *, int execute);

/* What a region keeps in each lane. Other threads poll the first part, so it has a line to itself. */
typedef struct __attribute__((may_alias)) pglc_member {
    _Atomic uint64_t unclaimed; /* pglc_parallel's */
    pglc_counter progress;      /* pglc_wavefront's */
    _Alignas(128) pglc_math_event last_error;
} pglc_member;

_Static_assert(sizeof(pglc_member) <= sizeof(pglc_lane), "a member fits in a lane");

static inline pglc_member *pglc_member_of(pglc_lane *lanes, int64_t worker) { return (pglc_member *)&lanes[worker]; }

/* A team of at most `limit` that suits `cycles` of work. One of size 1 is just the caller, who then does
 * the work directly. */
PGLC_HIDDEN pglc_team pglc_hire_team(pglc_call *call, int64_t limit, int64_t cycles);
PGLC_HIDDEN void pglc_run_team(pglc_call *call, pglc_team team, pglc_job job, void *argument);

/* The time that teams have run for, added up over their members. */
extern PGLC_HIDDEN _Atomic int64_t pglc_team_ns;

/* Gives back the pool and the workspace. */
PGLC_HIDDEN void pglc_end_call(pglc_call *call);

/* How long one member should spin while it waits for another. */
PGLC_HIDDEN int64_t pglc_team_spin_ns(pglc_call *call, pglc_team team);

#endif
