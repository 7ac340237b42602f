/* Counts a thread's instructions by single steps, which needs no hardware counter. For x86-64. */
#include <signal.h>

enum { TRAP_FLAG = 0x100, MOST_STEPS = 100000 };
static volatile long steps;

static void count_step(int number, siginfo_t *information, void *context)
{
    if (++steps == MOST_STEPS)
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

static __attribute__((noinline)) void set_counting(int is_on)
{
    if (is_on) {
        sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = count_step, .sa_flags = SA_SIGINFO }, NULL);
        steps = 0;
    }
    __builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~TRAP_FLAG) | is_on * TRAP_FLAG);
}
