/* The part of CUDA's driver API that is used. A test holds every line to NVIDIA's cuda.h. */
#ifndef PGLC_GPU_CUDA_API_H
#define PGLC_GPU_CUDA_API_H

#include <stddef.h>

struct CUctx_st;
struct CUmod_st;
struct CUfunc_st;
struct CUstream_st;

#define PGLC_CUDA_FUNCTIONS(X)                                                                                         \
    X(unsigned, cuInit, (unsigned))                                                                                    \
    X(unsigned, cuGetErrorName, (unsigned, const char **))                                                             \
    X(unsigned, cuDeviceGet, (int *, int))                                                                             \
    X(unsigned, cuDeviceGetAttribute, (int *, unsigned, int))                                                          \
    X(unsigned, cuThreadExchangeStreamCaptureMode, (unsigned *))                                                       \
    X(unsigned, cuCtxCreate_v2, (struct CUctx_st **, unsigned, int))                                                   \
    X(unsigned, cuCtxPushCurrent_v2, (struct CUctx_st *))                                                              \
    X(unsigned, cuCtxPopCurrent_v2, (struct CUctx_st **))                                                              \
    X(unsigned, cuStreamSynchronize, (struct CUstream_st *))                                                           \
    X(unsigned, cuModuleLoadData, (struct CUmod_st **, const void *))                                                  \
    X(unsigned, cuModuleGetFunction, (struct CUfunc_st **, struct CUmod_st *, const char *))                           \
    X(unsigned, cuMemAlloc_v2, (unsigned long long *, size_t))                                                         \
    X(unsigned, cuMemFree_v2, (unsigned long long))                                                                    \
    X(unsigned, cuMemcpyHtoD_v2, (unsigned long long, const void *, size_t))                                           \
    X(unsigned, cuMemcpyDtoH_v2, (void *, unsigned long long, size_t))                                                 \
    X(unsigned, cuLaunchKernel,                                                                                        \
      (struct CUfunc_st *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,                       \
       struct CUstream_st *, void **, void **))

#define PGLC_CUDA_CONSTANTS(X)                                                                                         \
    X(CUDA_SUCCESS, 0)                                                                                                 \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                                               \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                                                                              \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                                    \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)                                                                       \
    X(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)                                                                 \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                                                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                                                \
    X(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 87)

#endif
