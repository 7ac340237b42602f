/* What the simulated units compute. Operands are sign-extended to 64 bits, and so are results afterwards. */
#include "cgra_machine.h"

static uint64_t of_float(float value) { return (union { float value; uint32_t word; }){ value }.word; }
static uint64_t of_double(double value) { return (union { double value; uint64_t word; }){ value }.word; }

/* None may call libm. A kernel fuses only if its program was built for a CPU that can. */
#if defined(__x86_64__)
static float root_float(float x) { __asm__("sqrtss %0, %0" : "+x"(x)); return x; }
static double root_double(double x) { __asm__("sqrtsd %0, %0" : "+x"(x)); return x; }
static float fused_float(float a, float b, float c) { __asm__ volatile("vfmadd231ss %2, %1, %0" : "+x"(c) : "x"(a), "x"(b)); return c; }
static double fused_double(double a, double b, double c) { __asm__ volatile("vfmadd231sd %2, %1, %0" : "+x"(c) : "x"(a), "x"(b)); return c; }
#else
static float root_float(float x) { __asm__("fsqrt %s0, %s0" : "+w"(x)); return x; }
static double root_double(double x) { __asm__("fsqrt %d0, %d0" : "+w"(x)); return x; }
static float fused_float(float a, float b, float c) { __asm__("fmadd %s0, %s1, %s2, %s0" : "+w"(c) : "w"(a), "w"(b)); return c; }
static double fused_double(double a, double b, double c) { __asm__("fmadd %d0, %d1, %d2, %d0" : "+w"(c) : "w"(a), "w"(b)); return c; }
#endif

static uint64_t accepts(const cgra_instruction *is, int outcome) { return -(uint64_t)!!(is->mode & outcome); }

#define OPERATIONS_ON(real)                                                                                     \
    static uint64_t on_##real(const cgra_instruction *is, uint64_t a, uint64_t b, uint64_t c)                   \
    {                                                                                                           \
        const real f = cgra_##real(a), g = cgra_##real(b);                                                      \
        switch (is->opcode) {                                                                                   \
        case CGRA_FADD: return of_##real(f + g);                                                                \
        case CGRA_FSUB: return of_##real(f - g);                                                                \
        case CGRA_FMUL: return of_##real(f * g);                                                                \
        case CGRA_FMA: return of_##real(fused_##real(f, g, cgra_##real(c)));                                    \
        case CGRA_FDIV: return of_##real(f / g);                                                                \
        case CGRA_SQRT: return of_##real(root_##real(f));                                                       \
        case CGRA_MINNUM: return __builtin_isnan(f) || __builtin_isless(g, f) ? b : a;                          \
        case CGRA_MAXNUM: return __builtin_isnan(f) || __builtin_isgreater(g, f) ? b : a;                       \
        case CGRA_FCMP:                                                                                         \
            return accepts(is, __builtin_isunordered(f, g) ? CGRA_UNORDERED : f < g ? CGRA_LESS : f > g ? CGRA_GREATER : CGRA_EQUAL); \
        case CGRA_FPEXT: return of_double(f);                                                                   \
        case CGRA_FPTRUNC: return of_float((float)f);                                                           \
        default: /* to an integer */                                                                            \
            if (!__builtin_isless(f, 0x1p64f) || !__builtin_isgreaterequal(f, -0x1p63f))                        \
                return 0;                                                                                       \
            return f < 0 ? (uint64_t)(int64_t)f : (uint64_t)f;                                                  \
        }                                                                                                       \
    }

OPERATIONS_ON(float)
OPERATIONS_ON(double)

uint64_t pglc_cgra_operate(const cgra_instruction *is, uint64_t a, uint64_t b, uint64_t c)
{
    const bool is_wide = is->mode & CGRA_WIDE, gives_double = is->bits == 64;
    const int64_t x = (int64_t)a, y = (int64_t)b;
    const uint64_t u = is_wide ? a : (uint32_t)a, v = is_wide ? b : (uint32_t)b, places = b & (is_wide ? 63 : 31);
    switch (is->opcode) {
    case CGRA_MOVE: return a;
    case CGRA_ADD: return a + b;
    case CGRA_SUB: return a - b;
    case CGRA_AND: return a & b;
    case CGRA_OR: return a | b;
    case CGRA_XOR: return a ^ b;
    case CGRA_SHL: return a << places;
    case CGRA_LSHR: return u >> places;
    case CGRA_ASHR: return (uint64_t)(x >> places);
    case CGRA_SMIN: return x < y ? a : b;
    case CGRA_SMAX: return x > y ? a : b;
    case CGRA_UMIN: return a < b ? a : b;
    case CGRA_UMAX: return a > b ? a : b;
    case CGRA_ABS: return x < 0 ? -a : a;
    case CGRA_SELECT: return (a & b) | (~a & c);
    case CGRA_ICMP:
    case CGRA_COMPARE: return accepts(is, (is->mode & CGRA_UNSIGNED ? a < b : x < y) ? CGRA_LESS : a == b ? CGRA_EQUAL : CGRA_GREATER);
    case CGRA_MUL: return a * b;
    case CGRA_SDIV: return y == -1 ? -a : y ? (uint64_t)(x / y) : 0;
    case CGRA_SREM: return y && y != -1 ? (uint64_t)(x % y) : 0;
    case CGRA_UDIV: return v ? u / v : 0;
    case CGRA_UREM: return v ? u % v : 0;
    case CGRA_SITOFP: return gives_double ? of_double((double)x) : of_float((float)x);
    case CGRA_UITOFP: return gives_double ? of_double((double)u) : of_float((float)u);
    default: return is_wide ? on_double(is, a, b, c) : on_float(is, a, b, c);
    }
}
