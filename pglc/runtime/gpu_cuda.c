/* The first device that CUDA shows, in a context of its own. The primary context is the program's, which may reset
 * it or capture its streams. */
#include "gpu_cuda_api.h"
#include "gpu_driver.h"

#define CONSTANT(name, value) name = value,
enum { PGLC_CUDA_CONSTANTS(CONSTANT) };
enum { SHARED_ALIGNMENT = 128 }; /* of OpenCL's largest type */

static struct {
    PGLC_CUDA_FUNCTIONS(PGLC_API_MEMBER)
} api;
static struct CUctx_st *context;
static unsigned programs_capture_mode;

static pglc_failure checked(const char *function, unsigned code)
{
    const char *name = NULL;
    if (code == CUDA_SUCCESS)
        return NULL;
    if (api.cuGetErrorName(code, &name) != CUDA_SUCCESS || !name)
        name = "unknown";
    return pglc_failed("%s failed with error %u (%.80s)", function, code, name);
}

#define CALL(function, ...) checked(#function, api.function(__VA_ARGS__))

/* Unless the mode is relaxed, an allocation spoils a capture that is under way in any context. */
static pglc_failure enter(void)
{
    programs_capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    PGLC_TRY(CALL(cuThreadExchangeStreamCaptureMode, &programs_capture_mode));
    int device;
    pglc_failure failure = context ? CALL(cuCtxPushCurrent_v2, context) : CALL(cuDeviceGet, &device, 0);
    if (!context && !failure) /* which also pushes it */
        failure = CALL(cuCtxCreate_v2, &context, 0, device);
    if (failure)
        api.cuThreadExchangeStreamCaptureMode(&programs_capture_mode);
    return failure;
}

static pglc_failure leave(void)
{
    struct CUctx_st *own;
    unsigned waited = api.cuStreamSynchronize(NULL), popped = api.cuCtxPopCurrent_v2(&own);
    PGLC_TRY(CALL(cuThreadExchangeStreamCaptureMode, &programs_capture_mode));
    PGLC_TRY(checked("cuCtxPopCurrent_v2", popped));
    return checked("cuStreamSynchronize", waited);
}

bool pglc_cuda_has_started(void *library)
{
    int device;
    return !pglc_find_functions(library, PGLC_CUDA_FUNCTIONS(PGLC_API_NAME), &api) && api.cuDeviceGet(&device, 0) == CUDA_SUCCESS;
}

static pglc_failure start(void *library, bool takes_any, pglc_gpu_rates *rates)
{
    (void)takes_any;
    int device, cores, clock_khz, memory_khz, bus_bits, major, minor, fp64_ratio;
    PGLC_TRY(pglc_find_functions(library, PGLC_CUDA_FUNCTIONS(PGLC_API_NAME), &api));
    PGLC_TRY(CALL(cuInit, 0));
    PGLC_TRY(CALL(cuDeviceGet, &device, 0));
    PGLC_TRY(CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    PGLC_TRY(CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    if (major < 6)
        return pglc_failed("the GPU has compute capability %d.%d, and 6.0 is needed", major, minor);
    PGLC_TRY(CALL(cuDeviceGetAttribute, &cores, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
    PGLC_TRY(CALL(cuDeviceGetAttribute, &clock_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, device));
    PGLC_TRY(CALL(cuDeviceGetAttribute, &memory_khz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, device));
    PGLC_TRY(CALL(cuDeviceGetAttribute, &bus_bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, device));
    PGLC_TRY(CALL(cuDeviceGetAttribute, &fp64_ratio, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, device));
    PGLC_TRY(enter());
    PGLC_TRY(leave());

    if (cores > 0 && clock_khz > 0 && fp64_ratio > 0) {
        double cycles_per_s = 1e3 * clock_khz * cores;
        bool is_narrow = major == 7 || (major <= 8 && minor == 0);
        rates->operations_per_s = cycles_per_s * (is_narrow ? 64 : 128);
        rates->fp64_operations_per_s = rates->operations_per_s / fp64_ratio;
        rates->cache_bytes_per_s = cycles_per_s * 64;
        rates->busy_threads = 1024.0 * cores;
    }
    if (memory_khz > 0 && bus_bits > 0) /* two transfers a cycle, of which 80% can be had */
        rates->memory_bytes_per_s = 0.8 * 2e3 * memory_khz * bus_bits / 8;
    return NULL;
}

static pglc_failure load(const pglc_offload *offload, void **kernels)
{
    static struct CUmod_st *module;
    static const char *its_text; /* which all the kernels of an OpenCL file share */
    if (!offload->ptx)
        return "it was compiled without PTX, which for math functions needs pip install 'pglc[cuda]'";
    if (offload->ptx != its_text) {
        its_text = NULL;
        PGLC_TRY(CALL(cuModuleLoadData, &module, offload->ptx));
        its_text = offload->ptx;
    }
    for (int at = 0; at < offload->kernels; at++) {
        struct CUfunc_st *kernel;
        PGLC_TRY(CALL(cuModuleGetFunction, &kernel, module, pglc_kernel_name(offload, at)));
        kernels[at] = kernel;
    }
    return NULL;
}

static pglc_failure allocate(uint64_t *buffer, size_t bytes)
{
    unsigned long long address;
    PGLC_TRY(CALL(cuMemAlloc_v2, &address, bytes));
    *buffer = address;
    return NULL;
}

static pglc_failure release(uint64_t buffer) { return CALL(cuMemFree_v2, buffer); }

static pglc_failure upload(uint64_t buffer, size_t offset, const void *from, size_t bytes)
{
    return CALL(cuMemcpyHtoD_v2, buffer + offset, from, bytes);
}

static pglc_failure download(uint64_t buffer, void *to, size_t bytes) { return CALL(cuMemcpyDtoH_v2, to, buffer, bytes); }

/* A group's own memory is passed as an offset. The driver reads no more arguments than the kernel has, and one
 * from OpenCL C has four more: the grid's offset and its dimensions. */
static pglc_failure launch(void *kernel, const pglc_grid *grid, const pglc_argument *arguments, int count)
{
    const size_t *groups = grid->groups, *size = grid->size;
    const uint64_t last[] = { grid->offset[0], grid->offset[1], grid->offset[2], grid->dimensions };
    uint64_t offsets[PGLC_MOST_ARGUMENTS], shared_bytes = 0;
    void *pointers[PGLC_MOST_ARGUMENTS + 4];
    for (int at = 0; at < count; at++) {
        offsets[at] = shared_bytes;
        pointers[at] = arguments[at].value ? (void *)arguments[at].value : &offsets[at];
        shared_bytes += arguments[at].value ? 0 : (arguments[at].bytes + SHARED_ALIGNMENT - 1) & -(size_t)SHARED_ALIGNMENT;
    }
    for (int at = 0; at < 4; at++)
        pointers[count + at] = (void *)&last[at];
    if ((groups[0] | groups[1] | groups[2] | shared_bytes) >> 31)
        return "the grid is too large for CUDA";
    return CALL(cuLaunchKernel, kernel, (unsigned)groups[0], (unsigned)groups[1], (unsigned)groups[2], (unsigned)size[0],
                (unsigned)size[1], (unsigned)size[2], (unsigned)shared_bytes, NULL, pointers, NULL);
}

const pglc_driver pglc_cuda = { "libcuda.so.1", start, enter, leave, load, allocate, release, upload, download, launch };
