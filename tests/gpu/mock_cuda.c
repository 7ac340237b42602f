/* A libcuda.so.1 that runs PTX on the CPU. `MOCK_ASSEMBLER SELF LIBRARY < PTX` builds it through ptx_to_c.py.
 * It aborts where a real driver would crash or corrupt: on a call outside a context or a stray access.
 * Contexts, resets, stream capture and fork behave as the comments in cuda.h and the programming guide say. */
#define _GNU_SOURCE
#include "fault.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, NOT_INITIALIZED = 3, INVALID_HANDLE = 400, FAILURE = 999, MOST_BLOCKS = 256, RELAXED = 2 };
enum { CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901, CAPTURE_IMPLICIT = 906 };

typedef struct { int resets; } context;

typedef struct {
    int (*run)(void *thread, void **parameters, const unsigned *ids);
    int bytes, most_threads, resets;
    context *owner;
} kernel;

static struct { char *start; size_t bytes; context *owner; } blocks[MOST_BLOCKS];
static context primary, *capturing;
static int capture_error;
static __thread context *stack[8];
static __thread unsigned depth, capture_mode;
static pid_t process;

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "mock CUDA: %s\n", what);
        abort();
    }
}

#define CALL(bytes) if (getpid() != process) return NOT_INITIALIZED; if (fails(__func__, bytes)) return FAILURE
#define IN_CONTEXT(bytes) require(depth && getpid() == process, "no context"); CALL(bytes)
#define UNSAFE_IN_CAPTURE if (capturing && capture_mode != RELAXED) return capture_error = CAPTURE_UNSUPPORTED
#define ON_LEGACY_STREAM if (capturing == stack[depth]) return capture_error = CAPTURE_IMPLICIT

static void *allocated(uint64_t address, size_t bytes)
{
    for (int at = 0; at < MOST_BLOCKS; at++)
        if (address >= (uint64_t)blocks[at].start && address + bytes <= (uint64_t)blocks[at].start + blocks[at].bytes)
            return (void *)address;
    Dl_info library;
    require(dladdr((void *)address, &library) && !strncmp(basename(library.dli_fname), "libcuda.so.1.", 13),
            "an access outside every allocation");
    return (void *)address;
}

void *mock_access(uint64_t address, int bytes, int is_global)
{
    require(address % bytes == 0, "a misaligned access");
    return is_global ? allocated(address, bytes) : (void *)address;
}

static void end(void) { process = 0; }

/* Drivers and the compilers in them do such things. */
int cuInit(unsigned flags)
{
    if (fails(__func__, flags))
        return FAILURE;
    if (process)
        return process == getpid() ? 0 : NOT_INITIALIZED;
    process = getpid();
    srand(process);
    signal(SIGUSR1, SIG_DFL);
    return atexit(end);
}

int cuGetErrorName(int code, const char **name) { *name = "CUDA_ERROR_UNKNOWN"; return code != FAILURE; }
int cuDeviceGet(int *device, int number) { CALL(0); *device = number; return 0; }
int cuDevicePrimaryCtxRetain(context **it, int device) { CALL(device); *it = &primary; return 0; }
int cuCtxPushCurrent_v2(context *it) { CALL(0); require(it && depth < 7, "a wrong context"); stack[++depth] = it; return 0; }
int cuCtxPopCurrent_v2(context **it) { IN_CONTEXT(0); *it = stack[depth--]; return 0; }
int cuStreamSynchronize(void *stream) { IN_CONTEXT((size_t)stream); UNSAFE_IN_CAPTURE; ON_LEGACY_STREAM; return 0; }

int cuCtxCreate_v2(context **it, unsigned flags, int device)
{
    CALL(device);
    UNSAFE_IN_CAPTURE;
    *it = stack[++depth] = calloc(1, sizeof **it);
    return 0;
}

/* This is what cudaDeviceReset does. */
int cuDevicePrimaryCtxReset_v2(int device)
{
    CALL(device);
    primary.resets++;
    for (int at = 0; at < MOST_BLOCKS; at++)
        if (blocks[at].owner == &primary)
            free(blocks[at].start), memset(&blocks[at], 0, sizeof *blocks);
    return 0;
}

/* Every capture is of a blocking stream, in the global mode. */
int cuStreamCreate(void **stream, unsigned flags) { IN_CONTEXT(flags); *stream = stack[depth]; return 0; }
int cuStreamBeginCapture_v2(void *stream, unsigned mode) { CALL(mode); capturing = stream, capture_error = 0; return 0; }
int cuStreamEndCapture(void *stream, void **graph) { CALL(0); capturing = NULL; return capture_error ? CAPTURE_INVALIDATED : 0; }

int cuThreadExchangeStreamCaptureMode(unsigned *mode)
{
    CALL(*mode);
    unsigned old = capture_mode;
    capture_mode = *mode, *mode = old;
    return 0;
}

/* An A100's. */
int cuDeviceGetAttribute(int *value, int which, int device)
{
    static const int values[] = { [13] = 1410000, [16] = 108, [36] = 1593000, [37] = 5120, [75] = 8, [87] = 2 };
    CALL(device);
    *value = values[which];
    return 0;
}

int cuModuleLoadData(void **module, const char *ptx)
{
    IN_CONTEXT(0);
    UNSAFE_IN_CAPTURE;
    uint64_t hash = 0;
    for (const char *each = ptx; *each; each++)
        hash = (hash ^ *each) * 0x100000001b3;
    char *library, *command;
    Dl_info self;
    dladdr(blocks, &self);
    require(asprintf(&library, "%s.%lx", self.dli_fname, hash) > 0, "no memory");
    if (access(library, R_OK)) {
        require(asprintf(&command, "%s '%s' '%s'", getenv("MOCK_ASSEMBLER"), self.dli_fname, library) > 0, "no memory");
        FILE *pipe = popen(command, "w");
        fputs(ptx, pipe);
        require(!pclose(pipe), "the PTX is refused");
    }
    require((*module = dlopen(library, RTLD_NOW)) != NULL, "the kernels do not load");
    return 0;
}

int cuModuleGetFunction(kernel **found, void *module, const char *name)
{
    IN_CONTEXT(0);
    char run[256], bytes[256], threads[256];
    sprintf(run, "%s_run", name);
    sprintf(bytes, "%s_bytes", name);
    sprintf(threads, "%s_threads", name);
    *found = malloc(sizeof **found);
    **found = (kernel){ dlsym(module, run), *(int *)dlsym(module, bytes), *(int *)dlsym(module, threads),
                        stack[depth]->resets, stack[depth] };
    return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
    IN_CONTEXT(bytes);
    UNSAFE_IN_CAPTURE;
    require(bytes > 0, "an empty allocation");
    int at = 0;
    while (blocks[at].start)
        at++;
    blocks[at].start = memset(aligned_alloc(256, (bytes + 255) / 256 * 256), 0xcd, bytes);
    blocks[at].bytes = bytes, blocks[at].owner = stack[depth];
    *address = (uint64_t)blocks[at].start;
    return 0;
}

int cuMemFree_v2(uint64_t address)
{
    IN_CONTEXT(0);
    UNSAFE_IN_CAPTURE;
    for (int at = 0; at < MOST_BLOCKS; at++)
        if ((uint64_t)blocks[at].start == address)
            blocks[at].start = NULL, blocks[at].bytes = 0;
    free((void *)address);
    return 0;
}

int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes)
{
    IN_CONTEXT(bytes);
    ON_LEGACY_STREAM;
    memcpy(allocated(to, bytes), from, bytes);
    return 0;
}

/* A copy that fails has got half-way. */
int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes)
{
    memcpy(to, allocated(from, bytes), bytes / 2);
    IN_CONTEXT(bytes);
    ON_LEGACY_STREAM;
    memcpy(to, (void *)from, bytes);
    return 0;
}

/* Groups and threads run backwards, so that a kernel which relies on their order goes wrong. As the PTX manual
 * says, a barrier does not wait for threads that have ended. */
int cuLaunchKernel(kernel *it, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y, unsigned z,
                   unsigned shared_bytes, void *stream, void **arguments, void **extra)
{
    size_t groups = (size_t)gx * gy * gz, threads = x * y * z;
    IN_CONTEXT(groups * threads);
    require(groups && threads && !stream && !extra, "a wrong launch");
    ON_LEGACY_STREAM;
    if (it->owner != stack[depth] || it->resets != it->owner->resets)
        return INVALID_HANDLE;
    if (gx >> 31 || gy > 65535 || gz > 65535 || z > 64 || threads > it->most_threads || shared_bytes > 48 << 10)
        return INVALID_VALUE;
    char *states = memset(malloc(threads * it->bytes), 0xcd, threads * it->bytes);
    while (groups--) {
        for (unsigned at = 0; at < threads; at++)
            *(int *)(states + at * it->bytes) = 0;
        for (int barrier = 1; barrier;) {
            barrier = 0;
            for (unsigned at = threads; at--;) {
                unsigned ids[] = { at % x, at / x % y, at / x / y, groups % gx, groups / gx % gy, groups / gx / gy, x, y, z, gx, gy, gz };
                int *place = (int *)(states + at * it->bytes);
                if (*place >= 0 && (*place = it->run(place, arguments, ids)) > 0) {
                    require(!barrier || barrier == *place, "threads wait at different barriers");
                    barrier = *place;
                }
            }
        }
    }
    free(states);
    return 0;
}
