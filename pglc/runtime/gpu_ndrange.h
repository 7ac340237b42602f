/* Runs an OpenCL kernel's work-groups on the CPU's threads or a GPU. frontend/opencl/launchers.py writes the callers. */
#ifndef PGLC_GPU_NDRANGE_H
#define PGLC_GPU_NDRANGE_H

#include "gpu_abi.h"

typedef struct pglc_ndrange {
    unsigned dimensions;
    size_t global[3], local[3], offset[3];
} pglc_ndrange;

typedef struct pglc_work_group {
    int64_t group[3], size[3], groups[3], offset[3], dimensions;
    char *state; /* `item_bytes` for each of `items`, which is the group's size rounded up to 128 */
    int64_t items;
    char *const *local_memory;
} pglc_work_group;

typedef struct pglc_kernel_call {
    void (*run_group)(const void *arguments, const pglc_work_group *group);
    const void *arguments;
    int64_t item_bytes, item_cycles;
    size_t required_size[3]; /* or zeros */
    int64_t local_arguments;
    const size_t *local_bytes;
} pglc_kernel_call;

PGLC_HIDDEN double pglc_ndrange_cycles(void *frame);
PGLC_HIDDEN int32_t pglc_ndrange_on_threads(void *frame, pglc_call *call);

/* There is no original loop to compare with, so the only choice is the number of threads. */
#define PGLC_NDRANGE_REGION(name)                                                                                      \
    { PGLC_ABI_VERSION, PGLC_REGION_PINNED, name, 0, NULL, pglc_ndrange_cycles, 1, { pglc_ndrange_on_threads }, 0 }

/* `region` is a static PGLC_NDRANGE_REGION. Returns 0, or OpenCL's error code. */
PGLC_HIDDEN int pglc_run_ndrange(pglc_region *region, const pglc_kernel_call *kernel, const pglc_ndrange *range);

/* A buffer if it has a `use`, else a value's address, and with neither a size of local memory. */
typedef struct pglc_kernel_argument {
    const void *value;
    size_t bytes;
    int64_t use;
} pglc_kernel_argument;

typedef struct pglc_device_call {
    pglc_offload *offload; /* which has the two functions below */
    int64_t count;
    const pglc_kernel_argument *arguments;
    double operations, doubles, bytes; /* modelled, for each work-item */
    int64_t uses_groups;               /* so that their size must be the same on every device */
} pglc_device_call;

PGLC_HIDDEN int32_t pglc_ndrange_on_gpu(void *frame, pglc_session *session);
PGLC_HIDDEN double pglc_ndrange_seconds(void *frame, const pglc_gpu_rates *rates);

/* As pglc_run_ndrange, but on a GPU if that pays. */
PGLC_HIDDEN int pglc_offer_ndrange(pglc_region *region, const pglc_kernel_call *kernel, const pglc_ndrange *range,
                                   const pglc_device_call *device);

/* For the launcher's model, which sees the range before it has been checked. */
static inline double pglc_global_size(const pglc_ndrange *range, unsigned at) { return at < range->dimensions ? (double)range->global[at] : 1; }
static inline double pglc_local_size(const pglc_ndrange *range, unsigned at)
{
    return at >= range->dimensions ? 1 : range->local[0] ? (double)range->local[at] : at ? 1 : 256;
}

/* The rest is the runtime's own. */
typedef struct pglc_ndrange_job {
    const pglc_kernel_call *kernel;
    pglc_work_group shape;
    int64_t groups, worker_bytes;
    double cycles;
    char *memory;
} pglc_ndrange_job;

PGLC_HIDDEN int pglc_shape_ndrange(pglc_ndrange_job *job, const pglc_ndrange *range);
PGLC_HIDDEN int pglc_ndrange_serially(pglc_ndrange_job *job);

#endif
