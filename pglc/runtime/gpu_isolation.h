/* A driver shares the process with the program. These keep each from disturbing the other. */
#ifndef PGLC_GPU_ISOLATION_H
#define PGLC_GPU_ISOLATION_H

#include "gpu_driver.h"

/* Why no driver may be loaded into this program, if there is a reason. */
PGLC_HIDDEN pglc_failure pglc_name_clash(void);

/* dlopen, without importing it, so that only the program's own imports are found below. */
PGLC_HIDDEN void *pglc_open_library(const char *name, int flags);

/* Whether the program could start a driver itself, and has not yet. It may mean to choose its devices first, or to
 * fork: a child cannot use a driver that its parent has started. */
PGLC_HIDDEN bool pglc_program_may_start_driver(void);

/* Whether the process is ending, so that the driver may have been taken down. */
PGLC_HIDDEN bool pglc_is_exiting(void);

/* A driver's compiler runs on the caller's stack. */
PGLC_HIDDEN bool pglc_has_stack_for_driver(void);

/* Around the calls in which a driver sets itself up or compiles. It may install signal handlers, draw from
 * rand(), and register its own end with atexit. Callers hold the GPU's lock. */
PGLC_HIDDEN void pglc_save_program_state(void);
PGLC_HIDDEN void pglc_restore_program_state(void);

#endif
