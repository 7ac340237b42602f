/* A thread's floating-point modes and exception flags, without <fenv.h>, which needs libm. */
#ifndef PGLC_FLOAT_STATE_H
#define PGLC_FLOAT_STATE_H

#include "internal.h"

#if defined(__x86_64__)

enum { PGLC_FLAG_BITS = 0x3f, PGLC_ROUNDING_BITS = 0x6000 };

static inline uint32_t pglc_mxcsr(void)
{
    uint32_t value;
    __asm__ volatile("stmxcsr %0" : "=m"(value) : : "memory");
    return value;
}

static inline void pglc_set_mxcsr(uint32_t value) { __asm__ volatile("ldmxcsr %0" : : "m"(value) : "memory"); }

/* The x87 control word above MXCSR's control bits. */
static inline uint32_t pglc_float_modes(void)
{
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87) : : "memory");
    return (uint32_t)x87 << 16 | (pglc_mxcsr() & 0xffff & ~(uint32_t)PGLC_FLAG_BITS);
}

static inline bool pglc_float_traps(uint32_t modes)
{
    const uint32_t masks = PGLC_FLAG_BITS << 16 | PGLC_FLAG_BITS << 7;
    return (modes & masks) != masks;
}

static inline uint32_t pglc_float_flags(void) { return pglc_mxcsr() & PGLC_FLAG_BITS; }

static inline void pglc_set_float_flags(uint32_t flags)
{
    uint32_t value = pglc_mxcsr();
    if ((value & PGLC_FLAG_BITS) != flags)
        pglc_set_mxcsr((value & ~(uint32_t)PGLC_FLAG_BITS) | flags);
}

/* long double has flags of its own. fetestexcept reports both sets, so they can be merged into one. */
static inline uint32_t pglc_long_double_flags(void)
{
    uint16_t status;
    __asm__ volatile("fnstsw %0" : "=m"(status) : : "memory");
    return status & PGLC_FLAG_BITS;
}

static inline void pglc_adopt_float_state(uint32_t modes, uint32_t flags)
{
    if (pglc_long_double_flags())
        __asm__ volatile("fnclex" : : : "memory");
    if (pglc_float_modes() != modes) {
        uint16_t x87 = (uint16_t)(modes >> 16);
        __asm__ volatile("fldcw %0" : : "m"(x87) : "memory");
        pglc_set_mxcsr(modes & 0xffff);
    }
    pglc_set_float_flags(flags);
}

#else

enum { PGLC_ROUNDING_BITS = 3 << 22 };

static inline uint32_t pglc_float_modes(void)
{
    uint64_t value;
    __asm__ volatile("mrs %0, fpcr" : "=r"(value) : : "memory");
    return (uint32_t)value;
}

static inline bool pglc_float_traps(uint32_t modes) { return modes & 0x9f00; }

static inline uint32_t pglc_float_flags(void)
{
    uint64_t value;
    __asm__ volatile("mrs %0, fpsr" : "=r"(value) : : "memory");
    return (uint32_t)value;
}

static inline void pglc_set_float_flags(uint32_t flags)
{
    if (pglc_float_flags() != flags)
        __asm__ volatile("msr fpsr, %0" : : "r"((uint64_t)flags) : "memory");
}

static inline uint32_t pglc_long_double_flags(void) { return 0; }

static inline void pglc_adopt_float_state(uint32_t modes, uint32_t flags)
{
    if (pglc_float_modes() != modes)
        __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)modes) : "memory");
    pglc_set_float_flags(flags);
}

#endif

/* Whether the program reads the exception flags, and if not, whether it may yet open a library that does. */
PGLC_HIDDEN extern _Atomic bool pglc_has_flag_reader, pglc_may_open_flag_reader;
PGLC_HIDDEN bool pglc_has_opened_flag_reader(void);

static inline bool pglc_flags_are_read(void)
{
    return pglc_has_flag_reader || (pglc_may_open_flag_reader && pglc_has_opened_flag_reader());
}

/* A trap must come from the right operation, on the program's own thread. And LLVM compiles for the default
 * environment: which flags its code raises, and what it makes of another rounding mode, depend on how it was
 * vectorised. Only the original loop then does what the plain build does. */
static inline bool pglc_floats_need_original(const pglc_region *region)
{
    uint32_t modes = pglc_float_modes();
    return pglc_float_traps(modes) ||
           (region->flags & PGLC_REGION_FLOATS && (modes & PGLC_ROUNDING_BITS || pglc_flags_are_read()));
}

#endif
