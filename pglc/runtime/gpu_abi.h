/* The interface between a region's GPU version and the runtime. pglc/backends/gpu/host.py lays these structs
 * out itself. Add to them only at the end, behind a new PGLC_GPU_ABI_VERSION. */
#ifndef PGLC_GPU_ABI_H
#define PGLC_GPU_ABI_H

#include "internal.h"

enum { PGLC_GPU_ABI_VERSION = 1, PGLC_GROUP_THREADS = 256, PGLC_MOST_BUFFERS = 64, PGLC_MOST_ARGUMENTS = 128 };

typedef struct pglc_gpu_rates {
    double launch_seconds, wait_seconds;
    double operations_per_s, fp64_operations_per_s;
    double cache_bytes_per_s, memory_bytes_per_s, link_bytes_per_s;
    double busy_threads; /* enough to hide all latency */
} pglc_gpu_rates;

typedef struct pglc_session pglc_session;

enum pglc_offload_flags {
    PGLC_NEEDS_FP64 = 1,
    PGLC_APPROXIMATES = 2,
    PGLC_FROM_OPENCL = 4,            /* the one kernel is the user's own, and has an `entry` and `options` */
    PGLC_APPROXIMATES_ON_OPENCL = 8, /* since that driver brings its own built-ins, and fuses as it likes */
    PGLC_HAS_CROSSOVERS = 16,
};
enum { PGLC_SHARES = 256 };

/* Static and writable. The kernels are called k0, k1 and so on. */
typedef struct pglc_offload {
    int32_t abi_version, flags, kernels, buffers;
    /* Checks the guard, then calls pglc_gpu_begin and launches. It writes none of the program's memory. */
    int32_t (*run)(void *frame, pglc_session *session);
    double (*seconds)(void *frame, const pglc_gpu_rates *rates); /* modelled, with the copies */
    const char *ptx, *opencl;                                     /* `ptx` may be null */
    void *state;                                                  /* the runtime's; starts null */
    /* Unless these are null, the frame has two more values from `share_slot` on: where a part of the loop starts
     * and ends, out of PGLC_SHARES. Both run a part on the CPU, and the plain one has no guard. */
    pglc_region *part, *plain_part;
    int64_t share_slot;
    const char *entry, *options; /* only with PGLC_FROM_OPENCL: the kernel's name, and how OpenCL is to build it */
    const struct pglc_crossovers *crossovers; /* only with PGLC_HAS_CROSSOVERS */
} pglc_offload;

/* A pglc_call, with room to time whatever the CPU does with it. */
typedef struct pglc_gpu_call {
    pglc_call cpu;
    struct pglc_contest *contest;
    int64_t started_ns, cpu_outcome;
    double modelled_seconds;
    int64_t spare[4];
} pglc_gpu_call;

/* As pglc_enter and pglc_leave. The region may have no CPU versions. */
PGLC_HIDDEN int32_t pglc_gpu_enter(pglc_region *region, void *frame, pglc_gpu_call *call, pglc_offload *offload);
PGLC_HIDDEN void pglc_gpu_leave(pglc_region *region, pglc_gpu_call *call);

enum pglc_buffer_use {
    PGLC_READ = 1,
    PGLC_WRITTEN = 2,
    PGLC_CHECKED = 4, /* the window is a guess, and kernels report the offsets that miss it */
    PGLC_FILLED = 8,  /* every byte is written */
};

/* The bytes [first, end) from `base` or, unless `rows` < 0, from each pointer of a table at `base`. On the
 * device a row starts at `first` rounded down to 16, and its length is rounded up to 16. Stores cover whole
 * units. A window that is neither read nor written has no bytes on the host. */
typedef struct pglc_gpu_window {
    char *base;
    int64_t first, end, rows, row_stride, unit_bytes, use;
} pglc_gpu_window;

/* `words` are the numbers of the kernel's buffers, and then its scalars. The kernel receives the status, the
 * buffers, each buffer's `first` and `end`, and the scalars. */
typedef struct pglc_launch {
    int64_t kernel, threads, result_bytes, buffers, scalars, words[];
} pglc_launch;

typedef struct pglc_gpu_status {
    int64_t missed;
    int32_t abandoned, undefined;
    struct {
        int64_t missed, offset;
    } buffers[PGLC_MOST_BUFFERS];
} pglc_gpu_status;

/* If these fail they do not return, and `run` is left by longjmp. A launch gives the start of buffer 0. */
PGLC_HIDDEN int32_t pglc_gpu_begin(pglc_session *session, const pglc_gpu_window *windows);
PGLC_HIDDEN const void *pglc_gpu_launch(pglc_session *session, const pglc_launch *launch);

#endif
