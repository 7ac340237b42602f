/* What may be read before the program itself would read it.
 *
 * For pglc_readable the kernel touches the memory, so a bad address is an error code and not a signal. */
#include "float_state.h"
#include "system.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>

enum { LEAST_PAGE_BYTES = 4096, ADVICE_POPULATE_READ = 22, PAGES_WORTH_ONE_CALL = 8 };

/* Valgrind's client request RUNNING_ON_VALGRIND. On a real processor the instructions do nothing. */
bool pglc_is_under_valgrind(void)
{
    static const uint64_t request[6] = { 0x1001 };
#if defined(__x86_64__)
    uint64_t answer = 0;
    __asm__("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
            : "+d"(answer)
            : "a"(request)
            : "cc");
#else
    register uint64_t answer __asm__("x3") = 0;
    register const uint64_t *arguments __asm__("x4") = request;
    __asm__("ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10"
            : "+r"(answer)
            : "r"(arguments));
#endif
    return answer;
}

int32_t pglc_search_page_bytes;

/* Valgrind would report each read past an object's end. */
PGLC_AT_LOAD static void allow_searches(void)
{
    const char *device = getenv("PGLC_DEVICE");
    if (!pglc_is_under_valgrind() && !(device && !strcmp(device, "original")))
        pglc_search_page_bytes = LEAST_PAGE_BYTES;
}

int32_t pglc_float_search_page_bytes(void)
{
    const pglc_region search = { .flags = PGLC_REGION_FLOATS };
    /* A search may be over sooner than a look at the libraries. */
    return pglc_may_open_flag_reader || pglc_floats_need_original(&search) ? 0 : pglc_search_page_bytes;
}

/* rt_sigprocmask copies in the new mask before it looks at `how`, so an invalid `how` changes nothing. Valgrind
 * objects to that, but not to reading a process from outside, which is several times slower. */
static bool page_is_readable(uintptr_t page)
{
    if (!pglc_is_under_valgrind())
        return pglc_syscall(SYS_rt_sigprocmask, -1, (long)page, 0, sizeof(uint64_t)) == -EINVAL;
    char copy;
    struct iovec from = { (void *)page, 1 }, to = { &copy, 1 };
    return pglc_syscall6(SYS_process_vm_readv, pglc_syscall(SYS_getpid, 0, 0, 0, 0), (long)&to, 1, (long)&from, 1, 0) == 1;
}

int32_t pglc_readable(const void *address, int64_t bytes)
{
    uintptr_t first = (uintptr_t)address, last;
    if (bytes <= 0)
        return bytes == 0;
    if (__builtin_add_overflow(first, (uintptr_t)bytes - 1, &last))
        return 0;
    first -= first % LEAST_PAGE_BYTES;
    last -= last % LEAST_PAGE_BYTES;
    if (!page_is_readable(last))
        return 0;
    /* Linux 5.14 can check a whole range at once. Its refusal may only mean that it is older. */
    if (last - first >= PAGES_WORTH_ONE_CALL * LEAST_PAGE_BYTES &&
        pglc_syscall(SYS_madvise, (long)first, (long)(last - first), ADVICE_POPULATE_READ, 0) == 0)
        return 1;
    for (uintptr_t page = first; page < last; page += LEAST_PAGE_BYTES)
        if (!page_is_readable(page))
            return 0;
    return 1;
}
