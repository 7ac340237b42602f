#include "gpu_ndrange.h"

#include <stdlib.h>

enum { OUT_OF_RESOURCES = -5, OUT_OF_HOST_MEMORY = -6, INVALID_WORK_DIMENSION = -53, INVALID_WORK_GROUP_SIZE = -54,
       INVALID_GLOBAL_WORK_SIZE = -63 };
enum { ALIGNMENT = 128, MOST_GROUP_ITEMS = 4096, CHOSEN_GROUP_ITEMS = 512, LEAST_GROUPS = 16, MOST_LOCAL_BYTES = 1 << 26 };

typedef pglc_ndrange_job job;

static int64_t aligned(int64_t value) { return (value + ALIGNMENT - 1) & -ALIGNMENT; }

static void run_groups(void *context, int64_t begin, int64_t end, int64_t worker)
{
    const job *it = context;
    pglc_work_group group = it->shape;
    char *local_memory[it->kernel->local_arguments + 1], *next = (char *)aligned((intptr_t)it->memory) + worker * it->worker_bytes;
    for (int64_t at = 0; at < it->kernel->local_arguments; next += aligned((int64_t)it->kernel->local_bytes[at++]))
        local_memory[at] = next;
    group.local_memory = local_memory;
    group.state = next;
    for (int64_t at = 0, rest = begin; at < 3; rest /= group.groups[at++])
        group.group[at] = rest % group.groups[at];
    for (; begin < end; begin++) {
        it->kernel->run_group(it->kernel->arguments, &group);
        for (int at = 0; at < 3 && ++group.group[at] == group.groups[at]; at++)
            group.group[at] = 0;
    }
}

double pglc_ndrange_cycles(void *frame) { return ((job *)frame)->cycles; }

int32_t pglc_ndrange_on_threads(void *frame, pglc_call *call)
{
    job *it = frame;
    if (!(it->memory = pglc_workspace(call, it->worker_bytes * call->threads + ALIGNMENT)))
        return 0;
    pglc_parallel(call, run_groups, it, it->groups, it->cycles);
    return 1;
}

/* Long rows fill SIMD lanes, and there must be groups enough for the threads. */
static int64_t chosen_size(const int64_t global[3])
{
    int64_t size = pglc_clamp(global[0] * global[1] * global[2] / LEAST_GROUPS, 1, CHOSEN_GROUP_ITEMS);
    while (global[0] % size)
        size--;
    return size;
}

int pglc_shape_ndrange(job *it, const pglc_ndrange *range)
{
    const size_t *required = it->kernel->required_size, *local = range->local[0] ? range->local : required;
    int64_t global[3], total = 1, items = 1;
    if (range->dimensions < 1 || range->dimensions > 3)
        return INVALID_WORK_DIMENSION;
    for (unsigned at = 0; at < 3; at++) {
        global[at] = at < range->dimensions ? (int64_t)range->global[at] : 1;
        if (global[at] <= 0 || __builtin_mul_overflow(total, global[at], &total) || total >> 38)
            return INVALID_GLOBAL_WORK_SIZE;
    }
    it->shape.dimensions = range->dimensions;
    for (unsigned at = 0; at < 3; at++) {
        int64_t size = at >= range->dimensions ? 1 : local[0] ? (int64_t)local[at] : at ? 1 : chosen_size(global);
        if (size < 1 || global[at] % size || (items *= size) > MOST_GROUP_ITEMS || (required[0] && (size_t)size != required[at]))
            return INVALID_WORK_GROUP_SIZE;
        it->shape.size[at] = size;
        it->shape.groups[at] = global[at] / size;
        it->shape.offset[at] = at < range->dimensions ? (int64_t)range->offset[at] : 0;
    }
    it->groups = total / items;
    it->cycles = (double)(total * it->kernel->item_cycles);
    it->shape.items = aligned(items);
    it->worker_bytes = it->shape.items * it->kernel->item_bytes;
    for (int64_t at = 0; at < it->kernel->local_arguments; at++) {
        if (it->kernel->local_bytes[at] > MOST_LOCAL_BYTES)
            return OUT_OF_RESOURCES;
        it->worker_bytes += aligned((int64_t)it->kernel->local_bytes[at]);
    }
    return 0;
}

int pglc_ndrange_serially(job *it)
{
    if (!(it->memory = malloc((size_t)it->worker_bytes + ALIGNMENT)))
        return OUT_OF_HOST_MEMORY;
    run_groups(it, 0, it->groups, 0);
    free(it->memory);
    return 0;
}

int pglc_run_ndrange(pglc_region *region, const pglc_kernel_call *kernel, const pglc_ndrange *range)
{
    job it = { .kernel = kernel };
    pglc_call call;
    int error = pglc_shape_ndrange(&it, range);
    if (error)
        return error;
    int32_t outcome = pglc_enter(region, &it, &call);
    error = outcome == PGLC_DONE ? 0 : pglc_ndrange_serially(&it);
    if (outcome == PGLC_RUN_ORIGINAL_TIMED)
        pglc_leave(region, &call);
    return error;
}
