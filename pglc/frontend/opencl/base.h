/* OpenCL C's types, constants and work-item functions. builtins.py writes the other functions on demand. */
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef ulong size_t, uintptr_t;
typedef long ptrdiff_t, intptr_t;
typedef uint cl_mem_fence_flags;

#define __PGLC_VECTOR(type, width) typedef type type##width __attribute__((ext_vector_type(width)));
#define __PGLC_VECTORS(type)                                                                                           \
    __PGLC_VECTOR(type, 2) __PGLC_VECTOR(type, 3) __PGLC_VECTOR(type, 4) __PGLC_VECTOR(type, 8) __PGLC_VECTOR(type, 16)
__PGLC_VECTORS(char) __PGLC_VECTORS(uchar) __PGLC_VECTORS(short) __PGLC_VECTORS(ushort) __PGLC_VECTORS(int)
__PGLC_VECTORS(uint) __PGLC_VECTORS(long) __PGLC_VECTORS(ulong) __PGLC_VECTORS(float) __PGLC_VECTORS(double)

#define __OPENCL_VERSION__ 120
#define NULL ((void *)0)
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CHAR_BIT 8
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#define SCHAR_MAX CHAR_MAX
#define SCHAR_MIN CHAR_MIN
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffu
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xfffffffffffffffful
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define FLT_DIG __FLT_DIG__
#define FLT_MANT_DIG __FLT_MANT_DIG__
#define FLT_MAX_10_EXP __FLT_MAX_10_EXP__
#define FLT_MAX_EXP __FLT_MAX_EXP__
#define FLT_MIN_10_EXP __FLT_MIN_10_EXP__
#define FLT_MIN_EXP __FLT_MIN_EXP__
#define DBL_DIG __DBL_DIG__
#define DBL_MANT_DIG __DBL_MANT_DIG__
#define DBL_MAX_10_EXP __DBL_MAX_10_EXP__
#define DBL_MAX_EXP __DBL_MAX_EXP__
#define DBL_MIN_10_EXP __DBL_MIN_10_EXP__
#define DBL_MIN_EXP __DBL_MIN_EXP__
#define FLT_RADIX 2
#define FP_ILOGB0 INT_MIN
#define FP_ILOGBNAN INT_MAX
#define MAXFLOAT FLT_MAX
#define HUGE_VALF __builtin_inff()
#define HUGE_VAL __builtin_inf()
#define INFINITY HUGE_VALF
#define NAN __builtin_nanf("")

#define __PGLC_INLINE static inline __attribute__((always_inline))
#define __PGLC_BUILTIN __PGLC_INLINE __attribute__((overloadable))

int printf(constant const char *format, ...);

/* The compiler replaces these. The numbers are those of IDS in workgroups.py. */
size_t __pglc_id(int number) __attribute__((const));
void __pglc_barrier(void);

#define __PGLC_ID(name, first, otherwise)                                                                              \
    __PGLC_INLINE size_t name(uint d)                                                                                  \
    {                                                                                                                  \
        return d == 0 ? __pglc_id(first) : d == 1 ? __pglc_id(first + 1) : d == 2 ? __pglc_id(first + 2) : otherwise;  \
    }
__PGLC_ID(get_local_id, 0, 0)
__PGLC_ID(get_group_id, 3, 0)
__PGLC_ID(get_local_size, 6, 1)
__PGLC_ID(get_num_groups, 9, 1)
__PGLC_ID(get_global_offset, 12, 0)
__PGLC_INLINE uint get_work_dim(void) { return __pglc_id(15); }
__PGLC_INLINE size_t get_global_size(uint d) { return get_num_groups(d) * get_local_size(d); }
__PGLC_INLINE size_t get_global_id(uint d) { return get_group_id(d) * get_local_size(d) + get_global_offset(d) + get_local_id(d); }

__PGLC_INLINE void barrier(cl_mem_fence_flags flags) { __pglc_barrier(); }
__PGLC_INLINE void wait_group_events(int count, event_t *events) { __pglc_barrier(); }
__PGLC_BUILTIN void prefetch(const global void *elements, size_t count) {}
__PGLC_INLINE void mem_fence(cl_mem_fence_flags flags) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
__PGLC_INLINE void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
__PGLC_INLINE void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
