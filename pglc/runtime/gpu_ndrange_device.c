/* An OpenCL kernel's launch as a region with a GPU version. */
#include "gpu_ndrange.h"
#include "gpu_session.h"

enum { CHOSEN_GROUP_ITEMS = 256 };

typedef struct frame {
    pglc_ndrange_job job; /* first, since the CPU's version takes the same frame */
    const pglc_device_call *device;
    bool may_choose_size;
} frame;

static bool is_buffer(const pglc_kernel_argument *argument) { return argument->use & PGLC_READ; }

static bool overlap(const pglc_kernel_argument *a, const pglc_gpu_window *b)
{
    return (uintptr_t)a->value < (uintptr_t)b->base + (uintptr_t)b->end && (uintptr_t)b->base < (uintptr_t)a->value + a->bytes;
}

/* Arguments that start at the same place share a buffer. Gives each one's number, or fails. */
static pglc_failure find_windows(const pglc_device_call *device, pglc_gpu_window *windows, int *numbers)
{
    int count = 0;
    for (int64_t at = 0; at < device->count; at++) {
        const pglc_kernel_argument *own = &device->arguments[at];
        if (!is_buffer(own) || !own->value)
            continue;
        if (!own->bytes || own->bytes >> 40)
            return "a buffer's size is 0, or too large";
        int number = 0;
        while (number < count && windows[number].base != own->value)
            number++;
        pglc_gpu_window *window = &windows[numbers[at] = number];
        count += number == count;
        int64_t end = pglc_max(window->end, (int64_t)own->bytes);
        *window = (pglc_gpu_window){ (char *)own->value, 0, end, -1, 0, pglc_min(end & -end, 8), window->use | own->use };
    }
    for (int64_t at = 0; at < device->count; at++) {
        const pglc_kernel_argument *own = &device->arguments[at];
        for (int number = 0; number < count && is_buffer(own) && own->value; number++)
            if (number != numbers[at] && (own->use | windows[number].use) & PGLC_WRITTEN && overlap(own, &windows[number]))
                return "two buffers overlap in part";
    }
    return NULL;
}

static pglc_grid grid_of(const frame *it)
{
    const pglc_work_group *shape = &it->job.shape;
    pglc_grid grid = { .dimensions = (unsigned)shape->dimensions };
    size_t room = CHOSEN_GROUP_ITEMS;
    for (int at = 0; at < 3; at++) {
        size_t global = (size_t)(shape->groups[at] * shape->size[at]), size = (size_t)shape->size[at];
        if (it->may_choose_size) {
            for (size = room; global % size;)
                size--;
            room /= size;
        }
        grid.size[at] = size, grid.groups[at] = global / size, grid.offset[at] = (size_t)shape->offset[at];
    }
    return grid;
}

int32_t pglc_ndrange_on_gpu(void *context, pglc_session *session)
{
    static const uint64_t no_buffer;
    const frame *it = context;
    const pglc_device_call *device = it->device;
    pglc_gpu_window windows[PGLC_MOST_BUFFERS] = { 0 };
    pglc_argument arguments[PGLC_MOST_ARGUMENTS];
    int numbers[PGLC_MOST_ARGUMENTS];
    pglc_gpu_require(session, find_windows(device, windows, numbers));
    pglc_gpu_begin(session, windows);
    for (int64_t at = 0; at < device->count; at++) {
        const pglc_kernel_argument *own = &device->arguments[at];
        arguments[at] = (pglc_argument){ own->value, own->bytes };
        if (is_buffer(own))
            arguments[at] = (pglc_argument){ own->value ? pglc_gpu_buffer(numbers[at]) : &no_buffer, sizeof no_buffer };
    }
    const pglc_grid grid = grid_of(it);
    pglc_gpu_launch_grid(session, &grid, arguments, (int)device->count);
    return 1;
}

static double larger(double a, double b) { return a > b ? a : b; }

/* As costmodels/gpu/kernel.py models a region's kernel and its copies. */
double pglc_ndrange_seconds(void *context, const pglc_gpu_rates *rates)
{
    const frame *it = context;
    const pglc_device_call *device = it->device;
    const pglc_work_group *shape = &it->job.shape;
    double items = (double)(it->job.groups * shape->size[0] * shape->size[1] * shape->size[2]);
    double touched = 0, copied = 0, waits = 2;
    for (const pglc_kernel_argument *each = device->arguments; each < device->arguments + device->count; each++)
        if (is_buffer(each)) {
            touched += (double)each->bytes;
            copied += (double)each->bytes * (each->use & PGLC_WRITTEN ? 3.5 : 1);
            waits += each->use & PGLC_WRITTEN ? 2 : 1;
        }
    double arithmetic = larger(device->operations / rates->operations_per_s, device->doubles / rates->fp64_operations_per_s);
    double busy = larger(items * larger(arithmetic, device->bytes / rates->cache_bytes_per_s), touched / rates->memory_bytes_per_s);
    return rates->launch_seconds + busy * larger(rates->busy_threads / items, 1) + waits * rates->wait_seconds +
           copied / rates->link_bytes_per_s;
}

int pglc_offer_ndrange(pglc_region *region, const pglc_kernel_call *kernel, const pglc_ndrange *range,
                       const pglc_device_call *device)
{
    frame it = { { .kernel = kernel }, device, !range->local[0] && !kernel->required_size[0] && !device->uses_groups };
    pglc_gpu_call call;
    int error = pglc_shape_ndrange(&it.job, range);
    if (error)
        return error;
    int32_t outcome = pglc_gpu_enter(region, &it, &call, device->offload);
    error = outcome == PGLC_DONE ? 0 : pglc_ndrange_serially(&it.job);
    if (outcome == PGLC_RUN_ORIGINAL_TIMED)
        pglc_gpu_leave(region, &call);
    return error;
}
