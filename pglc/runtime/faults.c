#include "faults.h"
#include "float_state.h"
#include "system.h"

#include <signal.h>

#if defined(__x86_64__)
enum { CAN_CATCH_FAULTS = true };
#else
enum { CAN_CATCH_FAULTS = false };
#endif

enum { FAULT_COUNT = 3 };
static const int faults[FAULT_COUNT] = { SIGSEGV, SIGBUS, SIGFPE };
static struct sigaction own_handlers[FAULT_COUNT]; /* the program's */
static pglc_attempt *_Atomic catching;
static _Atomic int64_t attempt_stride, attempt_count;

/* By a name that fortified headers leave alone, and that modules.c does not take for the program's own jump. */
extern _Noreturn void jump_back(jmp_buf, int) __asm__("_longjmp");

void pglc_stop_attempt(pglc_attempt *attempt) { jump_back(attempt->recovery, 1); }

static void on_fault(int number, siginfo_t *information, void *context)
{
    char *first = (char *)atomic_load(&catching);
    for (int64_t i = 0; first && information->si_code > 0 && i < attempt_count; i++) {
        pglc_attempt *attempt = (pglc_attempt *)(first + i * attempt_stride);
        if (atomic_load(&attempt->thread) == pthread_self())
            pglc_stop_attempt(attempt);
    }
    const struct sigaction *own = &own_handlers[number == SIGSEGV ? 0 : number == SIGBUS ? 1 : 2];
    if (own->sa_handler == SIG_DFL || own->sa_handler == SIG_IGN) {
        sigaction(number, own, NULL);
        if (information->si_code <= 0)
            raise(number);
    } else if (own->sa_flags & SA_SIGINFO) {
        own->sa_sigaction(number, information, context);
    } else {
        own->sa_handler(number);
    }
}

static bool blocks_faults(void)
{
    uint64_t blocked = 0;
    pglc_syscall(SYS_rt_sigprocmask, SIG_BLOCK, 0, (long)&blocked, sizeof blocked);
    return blocked << 1 & (1 << SIGSEGV | 1 << SIGBUS | 1 << SIGFPE);
}

bool pglc_catch_faults(pglc_attempt *first, int64_t stride, int64_t count)
{
    const struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER };
    pglc_attempt *holder = atomic_load(&catching);
    if (holder || !CAN_CATCH_FAULTS || blocks_faults() || !atomic_compare_exchange_strong(&catching, &holder, first))
        return holder == first;
    attempt_stride = stride;
    attempt_count = count;
    for (int i = 0; i < FAULT_COUNT; i++)
        sigaction(faults[i], &action, &own_handlers[i]);
    return true;
}

void pglc_stop_catching_faults(const pglc_attempt *first)
{
    if (atomic_load_explicit(&catching, memory_order_relaxed) != first)
        return;
    for (int i = 0; i < FAULT_COUNT; i++) {
        struct sigaction found;
        sigaction(faults[i], &own_handlers[i], &found);
        if (found.sa_sigaction != on_fault) /* another thread has set one meanwhile */
            sigaction(faults[i], &found, NULL);
    }
    attempt_count = 0;
    atomic_store(&catching, NULL);
}

__attribute__((noinline)) bool pglc_survives(pglc_attempt *attempt, bool (*work)(void *), void *argument)
{
    const uint32_t modes = pglc_float_modes(), flags = pglc_float_flags();
    volatile bool has_survived = false;
    if (_setjmp(attempt->recovery)) {
        pglc_adopt_float_state(modes, flags); /* the kernel gives a handler the default ones */
    } else {
        atomic_store_explicit(&attempt->thread, pthread_self(), memory_order_relaxed);
        has_survived = work(argument);
    }
    atomic_store_explicit(&attempt->thread, 0, memory_order_relaxed);
    return has_survived;
}
