#include "counter.h"
#include "system.h"

#include <errno.h>
#include <time.h>

enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129, POLLS_PER_CLOCK_READ = 64 };

/* Each side writes, and then reads what the other writes. The writes are exchanges, since qemu-user lets an
 * AArch64 load pass an earlier store even where both are sequentially consistent. */
static void wake_sleepers(pglc_counter *counter)
{
    if (atomic_load(&counter->has_sleepers) && atomic_exchange(&counter->has_sleepers, 0))
        pglc_syscall(SYS_futex, (long)&counter->has_sleepers, FUTEX_WAKE_PRIVATE, INT32_MAX, 0);
}

void pglc_counter_increment(pglc_counter *counter)
{
    atomic_fetch_add(&counter->value, 1);
    wake_sleepers(counter);
}

void pglc_counter_publish(pglc_counter *counter, int64_t value)
{
    atomic_exchange(&counter->value, value);
    wake_sleepers(counter);
}

static void relax(void)
{
#if defined(__x86_64__)
    __asm__ volatile("pause");
#else
    __asm__ volatile("isb");
#endif
}

int64_t pglc_counter_wait(pglc_counter *counter, int64_t target, int64_t spin_ns, int64_t sleep_ns)
{
    return pglc_counter_wait_timed(counter, target, spin_ns, sleep_ns, &(int64_t){ 0 });
}

int64_t pglc_counter_wait_timed(pglc_counter *counter, int64_t target, int64_t spin_ns, int64_t sleep_ns, int64_t *slept_ns)
{
    int64_t value;
    /* No sched_yield: beside another process, it gives the CPU away for milliseconds. */
    for (int64_t deadline_ns = 0; spin_ns > 0;) {
        for (int poll = 0; poll < POLLS_PER_CLOCK_READ; poll++) {
            if ((value = atomic_load_explicit(&counter->value, memory_order_acquire)) >= target)
                return value;
            relax();
        }
        int64_t now_ns = pglc_now_ns();
        if (!deadline_ns)
            deadline_ns = now_ns + spin_ns;
        if (now_ns >= deadline_ns)
            break;
    }
    int64_t started_ns = pglc_now_ns();
    const struct timespec limit = { sleep_ns / 1000000000, sleep_ns % 1000000000 };
    for (long outcome = 0; (value = atomic_load(&counter->value)) < target && outcome != -ETIMEDOUT;) {
        atomic_exchange(&counter->has_sleepers, 1);
        if (atomic_load(&counter->value) < target)
            outcome = pglc_syscall(SYS_futex, (long)&counter->has_sleepers, FUTEX_WAIT_PRIVATE, 1,
                                   sleep_ns == PGLC_FOR_EVER ? 0 : (long)&limit);
    }
    *slept_ns += pglc_now_ns() - started_ns;
    return value;
}
