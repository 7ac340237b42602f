#include "gpu_session.h"
#include "modules.h"
#include "system.h"

#include <errno.h>
#include <setjmp.h>

enum { ALIGNMENT = 16, PAGE_BYTES = 4096, MOST_ATTEMPTS = 40, LAUNCHES_BETWEEN_LOOKS = 1024, AGAIN = -1 };
static const int64_t most_buffer_bytes = INT64_C(1) << 40, farthest = INT64_C(1) << 52;

typedef struct staging {
    char *bytes;
    size_t size;
} staging;

/* Kept from call to call, since allocating costs more than a small kernel. */
typedef struct store {
    uint64_t device;
    size_t device_bytes;
    staging before, after;
} store;

struct pglc_session {
    const pglc_job *job;
    jmp_buf way_out;
    int ending;
    pglc_failure why;
    int64_t launches;
    pglc_gpu_window windows[PGLC_MOST_BUFFERS];
    pglc_gpu_status status;
};

static store stores[PGLC_MOST_BUFFERS + 1];
static store *const status_store = &stores[PGLC_MOST_BUFFERS];

static _Noreturn void end(pglc_session *session, int ending, pglc_failure why)
{
    session->ending = ending;
    session->why = why;
    pglc_jump(session->way_out, 1);
}

static void must(pglc_session *session, pglc_failure failure)
{
    if (failure)
        end(session, PGLC_GPU_BROKEN, failure);
}

static int64_t lead_bytes(const pglc_gpu_window *window) { return window->first & (ALIGNMENT - 1); }
static int64_t row_bytes(const pglc_gpu_window *window) { return window->end - window->first; }
static int64_t row_count(const pglc_gpu_window *window) { return window->rows < 0 ? 1 : window->rows; }
static int64_t pitch(const pglc_gpu_window *window) { return (lead_bytes(window) + row_bytes(window) + ALIGNMENT - 1) & -ALIGNMENT; }
static size_t device_bytes(const pglc_gpu_window *window) { return (size_t)(pitch(window) * row_count(window)); }
static bool is_on_host(const pglc_gpu_window *window) { return window->use & (PGLC_READ | PGLC_WRITTEN) && row_bytes(window) && window->rows; }

static char *host_row(const pglc_gpu_window *window, int64_t row)
{
    char *start = window->base;
    if (window->rows >= 0)
        memcpy(&start, window->base + row * window->row_stride, sizeof start);
    return (char *)((uintptr_t)start + (uintptr_t)window->first);
}

/* A window spans accesses that may never happen, and so may reach memory that does not exist. */
static bool exists(const pglc_gpu_window *window)
{
    if (window->rows > 0 && !pglc_readable(window->base, (window->rows - 1) * window->row_stride + 8))
        return false;
    for (int64_t row = 0; row < row_count(window); row++)
        if (!pglc_readable(host_row(window, row), row_bytes(window)))
            return false;
    return true;
}

static void reserve_staging(pglc_session *session, staging *area, size_t bytes)
{
    if (area->size >= bytes)
        return;
    if (area->bytes)
        pglc_unmap(area->bytes, area->size);
    area->bytes = pglc_map(bytes);
    area->size = area->bytes ? bytes : 0;
    if (!area->bytes)
        end(session, PGLC_GPU_GAVE_UP, "the host has no memory for a copy");
}

static void reserve_device(pglc_session *session, store *own, size_t bytes)
{
    const pglc_driver *driver = session->job->driver;
    bytes = bytes ? bytes : ALIGNMENT;
    if (own->device_bytes >= bytes)
        return;
    size_t old_bytes = own->device_bytes;
    own->device_bytes = 0;
    if (old_bytes)
        must(session, driver->release(own->device));
    pglc_gpu_require(session, driver->allocate(&own->device, bytes));
    own->device_bytes = bytes;
}

static void copy_in(pglc_session *session, const pglc_gpu_window *window, store *own)
{
    const pglc_driver *driver = session->job->driver;
    bool is_filled = window->use & PGLC_FILLED, is_compared = window->use & PGLC_WRITTEN && !is_filled;
    if (is_filled && !(window->use & PGLC_READ))
        return;
    if (!exists(window))
        end(session, PGLC_GPU_GAVE_UP, "the range of an array's subscripts reaches unmapped memory");
    if (window->rows < 0 && !is_compared) {
        must(session, driver->upload(own->device, (size_t)lead_bytes(window), host_row(window, 0), (size_t)row_bytes(window)));
        return;
    }
    reserve_staging(session, &own->before, device_bytes(window));
    for (int64_t row = 0; row < row_count(window); row++)
        memcpy(own->before.bytes + row * pitch(window) + lead_bytes(window), host_row(window, row), (size_t)row_bytes(window));
    must(session, driver->upload(own->device, 0, own->before.bytes, device_bytes(window)));
}

static pglc_gpu_window joined(pglc_gpu_window window, pglc_range range)
{
    bool is_empty = !row_bytes(&window);
    window.first = is_empty ? range.first : pglc_min(window.first, range.first);
    window.end = is_empty ? range.end : pglc_max(window.end, range.end);
    return window;
}

/* The program's own math calls are the only ones that may set errno between the runtime's. */
static void check_errno(pglc_session *session)
{
    if (errno)
        end(session, PGLC_GPU_GAVE_UP, "a math function set errno");
}

int32_t pglc_gpu_begin(pglc_session *session, const pglc_gpu_window *windows)
{
    const pglc_job *job = session->job;
    for (int at = 0; at < job->offload->buffers; at++) {
        pglc_gpu_window *window = &session->windows[at];
        *window = windows[at];
        if (window->end <= window->first)
            window->first = window->end = 0;
        if (window->use & PGLC_CHECKED && job->needed[at].first < job->needed[at].end) {
            pglc_gpu_window wider = joined(*window, job->needed[at]);
            if (exists(&wider))
                *window = wider;
            else
                job->needed[at] = (pglc_range){ 0, 0 };
        }
        if (pitch(window) > most_buffer_bytes / pglc_max(row_count(window), 1))
            end(session, PGLC_GPU_GAVE_UP, "an array is too large for the device");
        reserve_device(session, &stores[at], device_bytes(window));
    }
    for (int at = 0; at < job->offload->buffers; at++)
        if (is_on_host(&session->windows[at]))
            copy_in(session, &session->windows[at], &stores[at]);
    memset(&session->status, 0, sizeof session->status);
    reserve_device(session, status_store, sizeof session->status);
    must(session, job->driver->upload(status_store->device, 0, &session->status, sizeof session->status));
    errno = 0;
    return 0;
}

/* Takes in an offset that missed, and as much again on that side as exists, so that few attempts are needed. */
static bool widen(pglc_gpu_window window, int64_t offset, pglc_range *needed)
{
    if (offset < -farthest || offset > farthest)
        return false;
    /* The widest access that the unit and the alignment allow. It may end at the end of the mapping. */
    int64_t bytes = 8;
    while (bytes > window.unit_bytes && (offset % bytes || !pglc_readable((void *)((uintptr_t)window.base + (uintptr_t)offset), bytes)))
        bytes /= 2;
    bool was_empty = !row_bytes(&window), is_below = offset < window.first;
    window = joined(window, (pglc_range){ offset, offset + bytes });
    if (!exists(&window))
        return false;
    /* Most arrays start at their base. */
    pglc_gpu_window wider = joined(window, (pglc_range){ 0, 0 });
    if ((was_empty || is_below) && window.first > 0 && exists(&wider))
        window = wider, is_below = false;
    int64_t unit = window.unit_bytes;
    for (int64_t more = pglc_max(row_bytes(&window), PAGE_BYTES), left = more; more >= unit; more /= 2) {
        wider = window;
        int64_t step = pglc_min(more, left) / unit * unit;
        uintptr_t edge = (uintptr_t)window.base + (uintptr_t)(is_below ? (wider.first -= step) : window.end);
        wider.end += is_below ? 0 : step;
        if (pglc_readable((void *)edge, step))
            window = wider, left -= step;
    }
    *needed = (pglc_range){ window.first, window.end };
    return true;
}

static void look_at_status(pglc_session *session)
{
    const pglc_job *job = session->job;
    pglc_gpu_status *status = &session->status;
    must(session, job->driver->download(status_store->device, status, sizeof *status));
    if (status->undefined)
        end(session, PGLC_GPU_UNDEFINED, "a conversion or a shift is out of range, and its result differs between devices");
    if (status->abandoned)
        end(session, PGLC_GPU_GAVE_UP, "a result is NaN, whose bits differ between devices");
    if (!status->missed)
        return;
    for (int at = 0; at < job->offload->buffers; at++)
        if (status->buffers[at].missed && !widen(session->windows[at], status->buffers[at].offset, &job->needed[at]))
            end(session, PGLC_GPU_GAVE_UP, "the range of an array's subscripts reaches unmapped memory");
    end(session, AGAIN, "the range of an array's subscripts was not found");
}

const void *pglc_gpu_launch(pglc_session *session, const pglc_launch *launch)
{
    const pglc_job *job = session->job;
    check_errno(session);
    if (launch->threads >= INT64_C(1) << 31)
        end(session, PGLC_GPU_GAVE_UP, "a kernel would have 2^31 threads or more");
    if (launch->threads <= 0)
        return NULL;
    uint64_t arguments[PGLC_MOST_ARGUMENTS] = { status_store->device }, *next = arguments + 1 + launch->buffers;
    for (int64_t at = 0; at < launch->buffers; at++) {
        arguments[1 + at] = stores[launch->words[at]].device;
        *next++ = (uint64_t)session->windows[launch->words[at]].first;
        *next++ = (uint64_t)session->windows[launch->words[at]].end;
    }
    for (int64_t at = 0; at < launch->scalars; at++)
        *next++ = (uint64_t)launch->words[launch->buffers + at];
    pglc_argument passed[PGLC_MOST_ARGUMENTS];
    for (int at = 0; at < next - arguments; at++)
        passed[at] = (pglc_argument){ &arguments[at], sizeof *arguments };
    const size_t groups = (size_t)pglc_ceil_div(launch->threads, PGLC_GROUP_THREADS);
    const pglc_grid grid = { 1, { groups, 1, 1 }, { PGLC_GROUP_THREADS, 1, 1 }, { 0 } };
    must(session, job->driver->launch(job->kernels[launch->kernel], &grid, passed, (int)(next - arguments)));
    /* The host must never act on what an unfinished kernel left. */
    if (launch->result_bytes || ++session->launches % LAUNCHES_BETWEEN_LOOKS == 0)
        look_at_status(session);
    if (launch->result_bytes) {
        reserve_staging(session, &stores[0].after, device_bytes(&session->windows[0]));
        must(session, job->driver->download(stores[0].device, stores[0].after.bytes, (size_t)launch->result_bytes));
    }
    errno = 0;
    return stores[0].after.bytes;
}

void pglc_gpu_require(pglc_session *session, pglc_failure failure)
{
    if (failure)
        end(session, PGLC_GPU_GAVE_UP, failure);
}

const uint64_t *pglc_gpu_buffer(int number) { return &stores[number].device; }

void pglc_gpu_launch_grid(pglc_session *session, const pglc_grid *grid, const pglc_argument *arguments, int count)
{
    pglc_gpu_require(session, session->job->driver->launch(session->job->kernels[0], grid, arguments, count));
    errno = 0;
}

/* The bytes between the region's own may be another thread's, or read-only. */
#define WRITE_CHANGES(size)                                                                                            \
    for (int64_t at = 0; at + (size) <= bytes; at += (size))                                                           \
        if (memcmp(before + at, after + at, (size)))                                                                   \
            memcpy(host + at, after + at, (size));                                                                     \
    break

static void write_changes(char *host, const char *before, const char *after, int64_t bytes, int64_t unit_bytes)
{
    switch (unit_bytes) {
    case 8: WRITE_CHANGES(8);
    case 4: WRITE_CHANGES(4);
    case 2: WRITE_CHANGES(2);
    default: WRITE_CHANGES(1);
    }
}

static bool comes_back(const pglc_gpu_window *window) { return window->use & PGLC_WRITTEN && is_on_host(window); }

/* Nothing can fail once the first byte has been written. */
static void commit(pglc_session *session)
{
    const pglc_job *job = session->job;
    look_at_status(session);
    for (int at = 0; at < job->offload->buffers; at++)
        if (comes_back(&session->windows[at])) {
            size_t bytes = device_bytes(&session->windows[at]);
            reserve_staging(session, &stores[at].after, bytes);
            must(session, job->driver->download(stores[at].device, stores[at].after.bytes, bytes));
        }
    for (int at = 0; at < job->offload->buffers; at++) {
        const pglc_gpu_window *window = &session->windows[at];
        for (int64_t row = 0; comes_back(window) && row < row_count(window); row++) {
            int64_t start = row * pitch(window) + lead_bytes(window);
            if (window->use & PGLC_FILLED)
                memcpy(host_row(window, row), stores[at].after.bytes + start, (size_t)row_bytes(window));
            else
                write_changes(host_row(window, row), stores[at].before.bytes + start, stores[at].after.bytes + start,
                              row_bytes(window), window->unit_bytes);
        }
    }
}

static void attempt(pglc_session *session)
{
    if (_setjmp(session->way_out))
        return;
    session->ending = PGLC_GPU_GUARD_FAILED;
    if (session->job->offload->run(session->job->frame, session)) {
        check_errno(session);
        if (session->job->meanwhile)
            session->job->meanwhile(session->job->context);
        commit(session);
        session->ending = PGLC_GPU_DONE;
    }
}

enum pglc_ending pglc_gpu_run(const pglc_job *job, pglc_failure *why)
{
    static pglc_session session;
    session.job = job;
    session.ending = AGAIN;
    for (int count = 0; session.ending == AGAIN && count < MOST_ATTEMPTS; count++) {
        session.why = NULL;
        attempt(&session);
    }
    *why = session.why;
    return session.ending == AGAIN ? PGLC_GPU_GAVE_UP : (enum pglc_ending)session.ending;
}

pglc_failure pglc_gpu_trim(const pglc_driver *driver, size_t most_bytes)
{
    size_t kept_bytes = 0;
    for (store *each = stores; each <= status_store; each++)
        kept_bytes += each->device_bytes + each->before.size + each->after.size;
    for (store *each = stores; kept_bytes > most_bytes && each <= status_store; each++) {
        store old = *each;
        *each = (store){ 0 };
        if (old.before.bytes)
            pglc_unmap(old.before.bytes, old.before.size);
        if (old.after.bytes)
            pglc_unmap(old.after.bytes, old.after.size);
        if (old.device_bytes)
            PGLC_TRY(driver->release(old.device));
    }
    return NULL;
}
