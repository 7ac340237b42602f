/* What LLVM may call from a region although the original loop does not, for a program with no C library.
 * They give way to the program's own. Where it has none they may serve its other callers, so they work. */
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

void *memmove(void *to, const void *from, size_t bytes)
{
    char *target = to;
    const char *source = from;
    for (size_t done = 0; done < bytes; done++) {
        size_t at = (uintptr_t)to < (uintptr_t)from ? done : bytes - 1 - done;
        target[at] = source[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t bytes) { return memmove(to, from, bytes); }

void *memset(void *to, int value, size_t bytes)
{
    for (size_t at = 0; at < bytes; at++)
        ((char *)to)[at] = (char)value;
    return to;
}

void __stack_chk_fail(void) { __builtin_trap(); }
