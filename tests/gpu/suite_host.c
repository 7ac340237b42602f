// Runs each kernel of suite.cl as pglc built it, and on PoCL. Usage: suite_host suite.cl N REPEATS [LEFT OUT]
// Prints the kernel's name, the elements that differ, and the least CPU seconds of each. KERNELS lists them.
#include "../../pglc/runtime/gpu_opencl_api.h"
#include "suite.cl.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// A machine with PoCL need not have Khronos's headers.
#define FUNCTION(result, name, parameters) result name parameters;
#define CONSTANT(name, value) name = value,
PGLC_OPENCL_FUNCTIONS(FUNCTION)
enum { PGLC_OPENCL_CONSTANTS(CONSTANT) CL_MEM_COPY_HOST_PTR = 1 << 5 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int argc, char **argv)
{
#define X(name) { #name, launch_##name },
    const struct { const char *name; __typeof__(launch_saxpy) *launch; } kernels[] = { KERNELS };
    static char text[1 << 16];
    const char *source = text;
    assert(argc >= 4 && fread(text, 1, sizeof text, fopen(argv[1], "r")));
    cl_platform_id platform;
    cl_device_id device;
    assert(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    assert(!clBuildProgram(program, 1, &device, "-w", NULL, NULL));

    int n = atoi(argv[2]);
    size_t count = (size_t)n * n, bytes = 4 * count, shared_bytes = 2048;
    float *f = aligned_alloc(128, bytes), *out = aligned_alloc(128, bytes), *their_out = malloc(bytes);
    uint32_t *u = aligned_alloc(128, bytes), *counts = aligned_alloc(128, bytes), *their_counts = malloc(bytes);
    for (size_t i = 0; i < count; i++)
        f[i] = rand() % 1000 / 1000.0f + 0.001f, u[i] = rand() * 2654435761u;
    for (size_t k = 0; k < sizeof kernels / sizeof *kernels; k++) {
        if (argc > 4 && strstr(argv[4], kernels[k].name))
            continue;
        pglc_ndrange range = strstr(kernels[k].name, "_2d") ? (pglc_ndrange){ 2, { n, n }, { 16, 16 } } : (pglc_ndrange){ 1, { count }, { 256 } };
        void *arrays[] = { f, u, memset(out, 0, bytes), memset(counts, 0, bytes) };
        cl_mem buffers[4];
        cl_kernel kernel = clCreateKernel(program, kernels[k].name, NULL);
        for (int at = 0; at < 4; at++) {
            buffers[at] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, arrays[at], NULL);
            assert(!clSetKernelArg(kernel, at, sizeof(cl_mem), &buffers[at]));
        }
        assert(!clSetKernelArg(kernel, 4, sizeof n, &n) && !clSetKernelArg(kernel, 5, shared_bytes, NULL));
        double ours = 1e30, theirs = 1e30;
        for (int repeat = atoi(argv[3]); repeat; repeat--) {
            double start = now();
            assert(!kernels[k].launch(&range, f, bytes, u, bytes, out, bytes, counts, bytes, n, shared_bytes));
            double middle = now();
            assert(!clEnqueueNDRangeKernel(queue, kernel, range.dimensions, NULL, range.global, range.local, 0, NULL, NULL));
            assert(!clFinish(queue));
            ours = fmin(ours, middle - start), theirs = fmin(theirs, now() - middle);
        }
        assert(!clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, bytes, their_out, 0, NULL, NULL));
        assert(!clEnqueueReadBuffer(queue, buffers[3], CL_TRUE, 0, bytes, their_counts, 0, NULL, NULL));
        // OpenCL allows fused operations, and errors of some units in the last place in its functions.
        size_t wrong = 0, written = 0;
        for (size_t i = 0; i < count; i++) {
            wrong += counts[i] != their_counts[i] || !(fabsf(out[i] - their_out[i]) <= 2e-5f * (1 + fabsf(their_out[i])));
            written += counts[i] || out[i];
        }
        assert(written);
        printf("%s %zu %.9f %.9f\n", kernels[k].name, wrong, ours, theirs);
    }
    return 0;
}
