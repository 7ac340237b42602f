/* What the machine offers this process. */
#ifndef PGLC_MACHINE_H
#define PGLC_MACHINE_H

#include "internal.h"

#include <pthread.h>

/* The widest instruction set that both the processor and the kernel support. */
PGLC_HIDDEN enum pglc_isa pglc_machine_isa(void);

/* The CPUs that affinity and the cgroup quota allow: from 1 to PGLC_MAX_THREADS. */
PGLC_HIDDEN int pglc_machine_cpus(void);

/* Moves a thread off the caller's CPU if it can, and leaves it with the caller's affinity. */
PGLC_HIDDEN void pglc_move_off_this_cpu(pthread_t thread);

/* The tightest quota, rounded up, on the cgroups listed in the file `membership` and on their ancestors,
 * which are under `mount`. PGLC_MAX_THREADS if there is none. */
PGLC_HIDDEN int pglc_quota_cpus(const char *membership, const char *mount);

#endif
