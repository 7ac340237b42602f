/* System calls, made directly: they leave errno alone, are not cancellation points, and still work in a
 * program that has its own function called `read` or `open`. A failure returns minus the error number. */
#ifndef PGLC_SYSTEM_H
#define PGLC_SYSTEM_H

#include "internal.h"

#include <sys/syscall.h>

static inline long pglc_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#else
#error "the pglc runtime supports Linux on x86-64 and AArch64"
#endif
}

static inline long pglc_syscall(long number, long a, long b, long c, long d)
{
    return pglc_syscall6(number, a, b, c, d, 0, 0);
}

PGLC_HIDDEN int64_t pglc_now_ns(void);

/* How long this thread has been ready to run but had no CPU, or 0 if the kernel does not say. */
PGLC_HIDDEN int64_t pglc_waited_ns(void);

/* Zeroed pages, or null. */
PGLC_HIDDEN void *pglc_map(size_t bytes);
PGLC_HIDDEN void *pglc_remap(void *pages, size_t bytes, size_t new_bytes);
PGLC_HIDDEN void pglc_unmap(void *pages, size_t bytes);

/* A whole file as a string, in pages of its own. `text` is null if the file cannot be read. */
typedef struct pglc_text {
    char *text;
    size_t length, capacity;
} pglc_text;

PGLC_HIDDEN pglc_text pglc_read_file(const char *path);
PGLC_HIDDEN void pglc_free_text(pglc_text file);

/* The start of a file as a string, which is empty if the file cannot be read. */
PGLC_HIDDEN void pglc_read_text(const char *path, char *text, size_t capacity);

PGLC_HIDDEN bool pglc_is_under_valgrind(void);

#define PGLC_WORKER_NAME "pglc worker"

/* Whether the program has no thread but the caller. It cannot get one while the caller is in the runtime. */
PGLC_HIDDEN bool pglc_caller_is_alone(void);

/* Returns 0, or minus the error number. */
PGLC_HIDDEN long pglc_write_text(long descriptor, const char *text);

/* One line on standard error. */
PGLC_HIDDEN __attribute__((format(printf, 1, 2))) void pglc_warn(const char *format, ...);

#endif
