/* One call on the device: copies in, launches, and copies back all or nothing. */
#ifndef PGLC_GPU_SESSION_H
#define PGLC_GPU_SESSION_H

#include "gpu_driver.h"

enum pglc_ending {
    PGLC_GPU_DONE,
    PGLC_GPU_GUARD_FAILED,
    PGLC_GPU_GAVE_UP, /* on this call */
    PGLC_GPU_UNDEFINED, /* likewise, and only the original loop is sure to give the plain build's result */
    PGLC_GPU_BROKEN,  /* for good */
};

typedef struct pglc_range {
    int64_t first, end;
} pglc_range;

typedef struct pglc_job {
    const pglc_driver *driver;
    const pglc_offload *offload;
    void **kernels;
    pglc_range *needed; /* for each buffer, the window that earlier calls of this size have needed */
    void *frame;
    void (*meanwhile)(void *context); /* if not null, it is called whenever all kernels have been launched */
    void *context;
} pglc_job;

/* Between the driver's `enter` and `leave`. The program's memory changes only if the call is DONE. */
PGLC_HIDDEN enum pglc_ending pglc_gpu_run(const pglc_job *job, pglc_failure *why);

/* For an offload's `run`, as in gpu_abi.h. A failure gives the call up, and so does a launch that the device refuses. */
PGLC_HIDDEN void pglc_gpu_require(pglc_session *session, pglc_failure failure);
PGLC_HIDDEN const uint64_t *pglc_gpu_buffer(int number);
PGLC_HIDDEN void pglc_gpu_launch_grid(pglc_session *session, const pglc_grid *grid, const pglc_argument *arguments, int count);

/* Gives back the memory that is kept between calls, if it is more than `most_bytes`. */
PGLC_HIDDEN pglc_failure pglc_gpu_trim(const pglc_driver *driver, size_t most_bytes);

#endif
