/* Signal handlers that leave a threaded region. Run with PGLC_DEVICE=cpu and PGLC_THREADS=3. */
#include "harness.h"

#include <setjmp.h>
#include <signal.h>

enum { THREADS = 3, SIDE = 12 };

static pthread_t caller;
static sigjmp_buf way_out;
static _Atomic long writes, arrived;

/* No task ever ends, so the signal can wait for none. */
static void write_for_ever(pglc_call *call, int64_t worker)
{
    if (++arrived == call->threads)
        pthread_kill(caller, SIGALRM);
    for (;;)
        writes++;
}

static void run_until_signal(void)
{
    caller = pthread_self();
    arrived = 0;
    on_every_thread(write_for_ever, 0);
}

static void check_stillness(void)
{
    long before = writes;
    usleep(30000);
    CHECK(writes == before);
}

static void check_recovery(void)
{
    check_stillness();
    CHECK(threads_in_a_region() >= THREADS);
}

static void jump(int number) { siglongjmp(way_out, 1); }

static void handle(void (*handler)(int), int flags)
{
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
}

static void *time_out(void *unused)
{
    if (!sigsetjmp(way_out, 1))
        run_until_signal();
    check_recovery();
    return NULL;
}

static void own_illegal_instruction(int number) { _exit(3); }

static void siglongjmp_again_and_again(void)
{
    signal(SIGILL, own_illegal_instruction);
    handle(jump, 0);
    for (int round = 0; round < 3; round++)
        time_out(NULL);
    CHECK(signal(SIGILL, SIG_DFL) == own_illegal_instruction);
}

static void longjmp_that_leaves_the_signal_blocked(void)
{
    handle(jump, 0);
    if (!sigsetjmp(way_out, 0))
        run_until_signal();
    check_recovery();
}

static void siglongjmp_on_another_thread(void)
{
    pthread_t thread;
    handle(jump, 0);
    CHECK(!pthread_create(&thread, NULL, time_out, NULL) && !pthread_join(thread, NULL));
}

static void siglongjmp_from_an_alternate_stack(void)
{
    static char elsewhere[1 << 16];
    sigaltstack(&(stack_t){ elsewhere, 0, sizeof elsewhere }, NULL);
    handle(jump, SA_ONSTACK);
    time_out(NULL);
}

static void no_workers_below_an_alternate_stack(void)
{
    char above[1 << 16];
    sigaltstack(&(stack_t){ above, 0, sizeof above }, NULL);
    CHECK(threads_in_a_sweep() == 1);
    sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
    CHECK(threads_in_a_region() >= THREADS);
}

static void no_workers_if_a_fault_may_jump(void)
{
    signal(SIGBUS, jump);
    CHECK(threads_in_a_sweep() == 1);
}

static void *run_cancellably(void *unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    run_until_signal();
    return NULL;
}

static void end_thread(int number) { pthread_exit(NULL); }

static void pthread_exit_in_a_handler(void)
{
    pthread_t thread;
    handle(end_thread, 0);
    CHECK(!pthread_create(&thread, NULL, run_cancellably, NULL) && !pthread_join(thread, NULL));
    check_recovery();
}

static void cancellation(void)
{
    pthread_t thread;
    handle(SIG_IGN, 0);
    CHECK(!pthread_create(&thread, NULL, run_cancellably, NULL));
    while (arrived < THREADS)
        usleep(100);
    CHECK(!pthread_cancel(thread) && !pthread_join(thread, NULL));
    check_recovery();
}

static void end_process(int number) { exit(0); }

static void exit_in_a_handler(void)
{
    on_every_thread(NULL, 0);
    atexit(check_stillness);
    handle(end_process, 0);
    run_until_signal();
}

static void end_process_quickly(int number) { quick_exit(0); }

static void quick_exit_in_a_handler(void)
{
    on_every_thread(NULL, 0);
    at_quick_exit(check_stillness);
    handle(end_process_quickly, 0);
    run_until_signal();
}

/* The caller forks in the middle of its first piece of work, while the workers are in the middle of theirs. */
static pid_t child;
static int cells[SIDE][SIDE];
static _Atomic int forking;

static void fork_here(int number)
{
    forking = 1;
    child = fork();
}

static void fill(void *unused, int64_t row, int64_t column, int64_t worker)
{
    if (worker == 0 && !forking) {
        for (int tries = 0; tries < 50 && arrived == 0; tries++)
            usleep(1000);
        raise(SIGALRM);
    } else if (worker > 0 && (arrived++, !forking)) {
        usleep(5000);
    }
    cells[row][column]++;
}

static void fill_in_order(void *unused, int64_t row, int64_t column, int64_t worker)
{
    CHECK((!row || cells[row - 1][column]) && (!column || cells[row][column - 1]));
    fill(NULL, row, column, worker);
}

static void fill_range(void *unused, int64_t begin, int64_t end, int64_t worker)
{
    for (; begin < end; begin++)
        fill(NULL, begin / SIDE, begin % SIDE, worker);
}

static int32_t as_range(void *frame, pglc_call *call) { return pglc_parallel(call, fill_range, NULL, SIDE * SIDE, 1e9), 1; }
static int32_t as_wavefront(void *frame, pglc_call *call) { return pglc_wavefront(call, fill_in_order, NULL, SIDE, SIDE, 1e9), 1; }

static void both_finish(pglc_region *region)
{
    int status;
    handle(fork_here, 0);
    CHECK(enter(region, &(double){ 1e9 }) && forking);
    for (int i = 0; i < SIDE * SIDE; i++)
        CHECK(cells[i / SIDE][i % SIDE] == 1);
    CHECK(threads_in_a_region() >= THREADS);
    CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}

static void fork_in_a_parallel_loop(void)
{
    static REGION(region, as_range, 0);
    both_finish(&region);
}

static void fork_in_a_wavefront(void)
{
    static REGION(region, as_wavefront, 0);
    both_finish(&region);
}

/* The signal lands anywhere in the runtime's own code. */
static void time_outs_at_any_moment(void)
{
    static int visits[512];
    handle(jump, 0);
    checked_sweep(visits, 512, 1e7);
    for (volatile int round = 0; round < 400; round++)
        if (!sigsetjmp(way_out, 1))
            for (ualarm(1 + round * 7 % 500, 0);;)
                checked_sweep(visits, 512, 1e7);
    CHECK(threads_in_a_region() >= THREADS);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        SCENARIO(siglongjmp_again_and_again),
        SCENARIO(longjmp_that_leaves_the_signal_blocked),
        SCENARIO(siglongjmp_on_another_thread),
        SCENARIO(siglongjmp_from_an_alternate_stack),
        SCENARIO(no_workers_below_an_alternate_stack),
        SCENARIO(no_workers_if_a_fault_may_jump),
        SCENARIO(pthread_exit_in_a_handler),
        SCENARIO(cancellation),
        SCENARIO(exit_in_a_handler),
        SCENARIO(quick_exit_in_a_handler),
        SCENARIO(fork_in_a_parallel_loop),
        SCENARIO(fork_in_a_wavefront),
        SCENARIO(time_outs_at_any_moment),
    };
    return run_scenario(scenarios, LENGTH(scenarios), argv[1]);
}
