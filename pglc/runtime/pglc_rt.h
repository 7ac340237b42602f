/* The interface between compiled code and the runtime. The compiler lays these structs out itself
 * (pglc/backends/abi.py), so the two change together. Objects outlive the compiler that made them:
 * add to a struct only at its end, behind a new flag or PGLC_ABI_VERSION. */
#ifndef PGLC_RT_H
#define PGLC_RT_H

#include <stdint.h>

enum { PGLC_ABI_VERSION = 1 };

/* One execution of a region. The host reserves it on its stack, uninitialised. */
typedef struct pglc_call {
    int64_t threads;    /* set by pglc_enter: worker numbers are below this */
    int64_t opaque[31]; /* the runtime's */
} pglc_call;

enum pglc_isa { PGLC_ISA_PLAIN, PGLC_ISA_AVX2, PGLC_ISA_AVX512, PGLC_ISA_COUNT };

enum pglc_region_flags {
    /* The region's results may differ from the original loop's (-ffast-math), so the choice between
     * them must not depend on timing or on the number of threads. */
    PGLC_REGION_PINNED = 1,
    /* The region calls pglc_math_error. */
    PGLC_REGION_SETS_ERRNO = 2,
    /* The loop computes in floating point, or it does not. Older objects say neither, and may set 4. */
    PGLC_REGION_FLOATS = 8,
    PGLC_REGION_INTEGERS = 16,
    /* The region has the field `counters`. */
    PGLC_REGION_COUNTS = 32,
    /* It joins loops that have regions of their own, which may have versions for other devices. */
    PGLC_REGION_JOINS = 64,
};

/* Checks the guard, then runs the region. Returns 0, having changed nothing, if the guard fails. */
typedef int32_t (*pglc_version)(void *frame, pglc_call *call);

/* Static and writable; one for each region. `frame` holds the values that enter and leave the loop. */
typedef struct pglc_region {
    int32_t abi_version;
    int32_t flags;
    const char *function;
    int64_t line;
    void *state;                  /* the runtime's; starts null */
    double (*cycles)(void *frame); /* modelled cycles of the original loop at this call's sizes */
    double serial_speedup;        /* modelled, of the region on one thread over the original loop */
    /* PLAIN is built for the user's own -march and is never null. AVX2 needs x86-64-v3, and AVX512
     * needs x86-64-v4. */
    pglc_version cpu[PGLC_ISA_COUNT];
    /* The runtime's; starts 0. The host need not offer calls of fewer modelled cycles. */
    int64_t settled_cycles;
    /* The runtime's; starts null. Otherwise, where only pglc_enter_always would make the host offer a call, it adds
     * one to a counter, and offers the call only if that makes a multiple of PGLC_SAMPLING_PERIOD. It picks the
     * counter by the address of its stack, so that threads seldom share one. */
    struct pglc_counters *counters;
} pglc_region;

enum { PGLC_COUNTERS = 61, PGLC_SAMPLING_PERIOD = 251 };

typedef struct pglc_counters {
    int64_t each[PGLC_COUNTERS][8]; /* a cache line apart */
} pglc_counters;

enum pglc_outcome {
    PGLC_RUN_ORIGINAL,       /* the host runs its own loop */
    PGLC_RUN_ORIGINAL_TIMED, /* likewise, and then calls pglc_leave */
    PGLC_DONE,               /* the region has run, and the frame holds its results */
};

/* The host skips pglc_enter for a loop that is plainly too small, unless this is non-zero. It starts
 * non-zero; the first pglc_enter clears it, unless PGLC_DEVICE forces a version or PGLC_STATS is set. */
extern int32_t pglc_enter_always;

/* Below this many modelled cycles, a call runs the original loop unless PGLC_DEVICE says otherwise. */
enum { PGLC_MINIMUM_CYCLES = 4000 };

int32_t pglc_enter(pglc_region *region, void *frame, pglc_call *call);
void pglc_leave(pglc_region *region, pglc_call *call);

/* A search in the host may read ahead within a page of so many bytes. Zero forbids it. One that computes in
 * floating point calls the function. */
extern int32_t pglc_search_page_bytes;
int32_t pglc_float_search_page_bytes(void);

/* The rest is called by region code, between the start and the end of one pglc_enter. */

/* Runs [0, count) in disjoint ranges, in any order. `cycles` is the modelled total on one thread; a
 * small total stays on the calling thread, which is always worker 0. Never nested within one call. */
typedef void (*pglc_range_task)(void *context, int64_t begin, int64_t end, int64_t worker);
void pglc_parallel(pglc_call *call, pglc_range_task task, void *context, int64_t count, double cycles);

/* Runs each tile of a grid once, after every other tile with no greater row and no greater column. */
typedef void (*pglc_tile_task)(void *context, int64_t row, int64_t column, int64_t worker);
void pglc_wavefront(pglc_call *call, pglc_tile_task task, void *context, int64_t rows, int64_t columns,
                    double cycles);

/* Uninitialised memory, aligned to 64 bytes, that lasts until the region ends; null if there is none.
 * Called at most once in a call, before the region has written anything. */
void *pglc_workspace(pglc_call *call, int64_t bytes);

/* Records that a math function set errno to `code`. `stamp` orders such events as the original loop
 * would have, lexicographically; of equal stamps, which come from one worker, the later call is the
 * later event. When the region ends, errno is the last event's code, or else what it was before.
 * In a region that sets errno, each thread's errno is 0 whenever the runtime hands it to region code. */
enum { PGLC_STAMP_LENGTH = 16 };
void pglc_math_error(pglc_call *call, int64_t worker, int32_t code, const int64_t stamp[PGLC_STAMP_LENGTH]);

/* Whether `bytes` bytes at `address` can be read without a fault. It may cost a system call. */
int32_t pglc_readable(const void *address, int64_t bytes);

/* The bytes [row + begin, row + end) of each of `count` row pointers, which lie `stride` bytes apart
 * from `rows`. With `count` < 0, `rows` is itself the one row. Empty if count == 0 or begin >= end.
 * With `inner_count` > 0, each pointer instead leads to a table, of which that many rows from
 * `inner_first` on are meant. */
typedef struct pglc_extent {
    const void *rows;
    int64_t count, stride, begin, end;
    int64_t written;
    int64_t inner_first, inner_count;
} pglc_extent;

/* Whether no written row overlaps any other row, of its own extent or another. 0 if memory runs out. */
int32_t pglc_disjoint(const pglc_extent *extents, int64_t count);

#endif
