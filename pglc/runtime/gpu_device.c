#include "gpu_device.h"
#include "gpu_calibration.h"
#include "gpu_isolation.h"
#include "system.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <time.h>

/* Until a device has been asked, it is taken to be a middling one. */
static pglc_gpu gpu, assumed = {
    .rates = { 5e-6, 15e-6, 8e12, 5e11, 4e12, 5e11, 8e9, 65536 },
    .start_seconds = 0.3,
    .build_seconds = 0.05,
    .cpu_cycles_per_s = 3e9,
};
static _Atomic long holder; /* a process ID */
static long loading_process, starting_process;

pglc_failure pglc_failed(const char *format, ...)
{
    static char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

const char *pglc_kernel_name(const pglc_offload *offload, int number)
{
    static char name[16];
    snprintf(name, sizeof name, "k%d", number);
    return offload->flags & PGLC_FROM_OPENCL ? offload->entry : name;
}

pglc_failure pglc_find_functions(void *library, const char *names, void *functions)
{
    for (char *slot = functions; *names; names += strlen(names) + 1, slot += sizeof(void *)) {
        void *function = dlsym(library, names);
        if (!function)
            return dlerror(), pglc_failed("the driver has no %s", names);
        memcpy(slot, &function, sizeof function);
    }
    return NULL;
}

static long process(void) { return pglc_syscall(SYS_getpid, 0, 0, 0, 0); }

PGLC_AT_LOAD static void note_process(void) { loading_process = process(); }

pglc_gpu *pglc_take_gpu(bool waits)
{
    const struct timespec pause = { 0, 100000 };
    for (long own = process(), other = 0; !atomic_compare_exchange_strong(&holder, &other, own); other = 0) {
        if (!waits || other != own)
            return NULL;
        pglc_syscall(SYS_nanosleep, (long)&pause, 0, 0, 0);
    }
    if (!gpu.cpu_cycles_per_s) {
        pglc_read_calibration(&assumed);
        gpu = assumed;
    }
    return &gpu;
}

const pglc_gpu *pglc_gpu_before_start(void) { return &assumed; }

void pglc_return_gpu(void) { atomic_store(&holder, 0); }

static bool exists(const char *path) { return pglc_syscall(SYS_faccessat, AT_FDCWD, (long)path, 0, 0) == 0; }

static bool has_any(const char *paths)
{
    while (*paths && !exists(paths))
        paths += strlen(paths) + 1;
    return *paths;
}

static const char cuda_nodes[] = "/dev/nvidiactl\0/dev/dxg\0/dev/nvgpu\0/dev/nvhost-gpu\0";

/* Loading OpenCL loads every vendor's compiler, which is slow, and is in vain where the kernel drives no GPU. */
static bool has_gpu_node(void) { return has_any(cuda_nodes) || has_any("/dev/dri\0/dev/kfd\0/dev/mali0\0"); }

/* A driver for a remote or emulated GPU needs no device node, and is put on the library path. */
static bool is_on_library_path(const char *library)
{
    char path[512];
    for (const char *rest = getenv("LD_LIBRARY_PATH"); rest && *rest; rest += *rest == ':') {
        size_t length = strcspn(rest, ":");
        snprintf(path, sizeof path, "%.*s/%s", (int)length, rest, library);
        if (exists(path))
            return true;
        rest += length;
    }
    return false;
}

enum pglc_device pglc_likely_gpu(void)
{
    static _Atomic int known = PGLC_DEVICE_ANY;
    if (known == PGLC_DEVICE_ANY) {
        int saved_errno = errno;
        bool has_cuda = has_any(cuda_nodes) || is_on_library_path(pglc_cuda.library);
        known = has_cuda ? PGLC_DEVICE_CUDA : has_gpu_node() ? PGLC_DEVICE_OPENCL : PGLC_DEVICE_CPU;
        errno = saved_errno;
    }
    return (enum pglc_device)known;
}

static const char forked[] = "this process was forked after the driver had started";

static pglc_failure start(enum pglc_device kind, bool is_asked_for)
{
    const pglc_driver *driver = kind == PGLC_DEVICE_CUDA ? &pglc_cuda : &pglc_opencl;
    /* Another module of the parent may have started the driver, whose threads a child does not have. */
    if (process() != loading_process && pglc_open_library(driver->library, RTLD_NOW | RTLD_NOLOAD))
        return forked;
    void *library = pglc_open_library(driver->library, RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return pglc_failed("%.200s", dlerror());
    pglc_gpu_rates rates = gpu.rates;
    PGLC_TRY(driver->start(library, is_asked_for, &rates));
    if (kind == assumed.kind) { /* what was measured beats what the driver says */
        pglc_gpu measured = { .rates = rates };
        pglc_read_calibration(&measured);
        rates = measured.rates;
    }
    gpu.driver = driver, gpu.kind = kind, gpu.rates = rates;
    starting_process = process();
    return NULL;
}

pglc_failure pglc_start_gpu(enum pglc_device wanted)
{
    if (gpu.driver)
        return process() == starting_process ? NULL : forked;
    if (!getauxval(AT_BASE))
        return "a statically linked program cannot load a driver";
    if (wanted != PGLC_DEVICE_ANY)
        return start(wanted, true);
    pglc_failure failure = start(PGLC_DEVICE_CUDA, false);
    return failure && has_gpu_node() ? start(PGLC_DEVICE_OPENCL, false) : failure;
}
