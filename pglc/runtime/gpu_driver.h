/* What the runtime needs of CUDA or OpenCL. A function returns null, or why it failed. Callers hold the GPU's lock. */
#ifndef PGLC_GPU_DRIVER_H
#define PGLC_GPU_DRIVER_H

#include "gpu_abi.h"

typedef const char *pglc_failure;

/* `size` counts the threads of a group. The dimensions that are not used are 1. */
typedef struct pglc_grid {
    unsigned dimensions;
    size_t groups[3], size[3], offset[3];
} pglc_grid;

/* With no value, it stands for `bytes` of each group's own memory. */
typedef struct pglc_argument {
    const void *value;
    size_t bytes;
} pglc_argument;

typedef struct pglc_driver {
    const char *library;
    /* Corrects the rates that it can ask the device for. Only with `takes_any` may that be no GPU. */
    pglc_failure (*start)(void *library, bool takes_any, pglc_gpu_rates *rates);
    /* The rest is called between these two. `leave` also waits for the device. */
    pglc_failure (*enter)(void);
    pglc_failure (*leave)(void);
    pglc_failure (*load)(const pglc_offload *offload, void **kernels);
    pglc_failure (*allocate)(uint64_t *buffer, size_t bytes);
    pglc_failure (*release)(uint64_t buffer);
    /* A copy follows all earlier work, and has finished with the host's memory when it returns. */
    pglc_failure (*upload)(uint64_t buffer, size_t offset, const void *from, size_t bytes);
    pglc_failure (*download)(uint64_t buffer, void *to, size_t bytes);
    pglc_failure (*launch)(void *kernel, const pglc_grid *grid, const pglc_argument *arguments, int count);
} pglc_driver;

PGLC_HIDDEN extern const pglc_driver pglc_cuda, pglc_opencl;

/* Whether anyone in this process has called cuInit. */
PGLC_HIDDEN bool pglc_cuda_has_started(void *library);

/* Both texts last until the next call. */
PGLC_HIDDEN const char *pglc_kernel_name(const pglc_offload *offload, int number);
PGLC_HIDDEN __attribute__((format(printf, 1, 2))) pglc_failure pglc_failed(const char *format, ...);

/* Fills `functions` from names that each end in a null character, with an empty one last. */
PGLC_HIDDEN pglc_failure pglc_find_functions(void *library, const char *names, void *functions);

#define PGLC_API_MEMBER(result, name, parameters) result(*name) parameters;
#define PGLC_API_NAME(result, name, parameters) #name "\0"

#define PGLC_TRY(call)                                                                                                 \
    do {                                                                                                               \
        pglc_failure failure_ = (call);                                                                                \
        if (failure_)                                                                                                  \
            return failure_;                                                                                           \
    } while (0)

#endif
