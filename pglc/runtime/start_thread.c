#include "start_thread.h"

pglc_shield pglc_raise_shield(void)
{
    /* A fault in region code must still reach the program's handler. */
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
    pglc_shield shield;
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &shield.mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancellation);
    return shield;
}

void pglc_lower_shield(const pglc_shield *shield)
{
    pthread_setcancelstate(shield->cancellation, NULL);
    pthread_sigmask(SIG_SETMASK, &shield->mask, NULL);
}

bool pglc_start_thread_on(pthread_t *thread, void *stack, size_t stack_bytes, void *(*body)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    bool started = pthread_attr_setstack(&attributes, stack, stack_bytes) == 0 &&
                   pthread_create(thread, &attributes, body, argument) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static bool has_handler(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool pglc_handles_faults(void) { return has_handler(SIGSEGV) || has_handler(SIGBUS) || has_handler(SIGFPE); }

bool pglc_handles_signals(void)
{
    int number = 1;
    while (number < NSIG && !has_handler(number))
        number++;
    return number < NSIG;
}

/* A signal is blocked while its handler runs. A thread that blocks nearly all of them is far more likely
 * to be one of the program's own workers. */
bool pglc_may_be_in_signal_handler(void)
{
    enum { NEARLY_ALL = 20 };
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    int blocked = 0;
    for (int number = 1; number < NSIG; number++)
        blocked += sigismember(&mask, number) == 1;
    if (blocked == 0 || blocked >= NEARLY_ALL)
        return false;
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&mask, number) == 1 && has_handler(number))
            return true;
    return false;
}
