/* The pool against the events of a process's life. Run with PGLC_DEVICE=cpu and PGLC_THREADS=3. */
#include "harness.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

enum { THREADS = 3 };
static int visits[4096];
static char **arguments;

static void nothing(void) {}

static void meet_and_fork(void)
{
    linger();
    in_child(meet);
}

static void children_get_their_own_workers(void)
{
    linger();
    in_child(nothing);
    in_child(meet_and_fork);
    CHECK(threads_in_a_region() == THREADS);
}

static void a_lone_region_leaves_no_thread(void)
{
    CHECK(threads_in_a_region() == THREADS && live_threads() == 1);
}

static void a_crash_reporter_costs_no_workers(void)
{
    signal(SIGSEGV, _exit);
    CHECK(threads_in_a_region() == THREADS);
}

static void idle_workers_end(void)
{
    for (int round = 0; round < 3; round++) {
        linger();
        await_threads(1);
    }
    CHECK(threads_in_a_region() == THREADS);
}

static void process_ends_with_its_last_thread(void)
{
    atexit(meet);
    linger();
    pthread_exit(NULL);
}

static _Atomic int stuck;

static void never_return(pglc_call *call, int64_t worker)
{
    for (stuck++;;)
        sleep(1);
}

static void *enter_for_ever(void *unused)
{
    on_every_thread(never_return, 0);
    return NULL;
}

static void fork_and_exit_during_a_region(void)
{
    pthread_t other;
    CHECK(!pthread_create(&other, NULL, enter_for_ever, NULL));
    while (stuck < THREADS)
        usleep(100);
    checked_sweep(visits, 4096, 1e7);
    in_child(meet);
}

static volatile sig_atomic_t handled;

static void sweep_in_handler(int number)
{
    int saved_errno = errno, own[300];
    checked_sweep(own, 300, 1e7);
    if (!handled)
        threads_in_a_sweep();
    CHECK(errno == saved_errno);
    handled++;
}

static void regions_in_signal_handlers(void)
{
    signal(SIGALRM, sweep_in_handler);
    raise(SIGALRM);
    CHECK(handled == 1 && counted_threads == 1);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 300 }, { 0, 300 } }, NULL);
    while (handled < 200)
        checked_sweep(visits, 4096, 1e7);
    CHECK(threads_in_a_region() == THREADS);
}

static void caller_finishes_without_threads(void)
{
    long pages;
    CHECK(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) == 1);
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    /* Room for the pool's own state, and none for a stack. */
    setrlimit(RLIMIT_AS, &(struct rlimit){ pages * sysconf(_SC_PAGESIZE) + (3 << 20), limit.rlim_max });
    errno = EPIPE;
    checked_sweep(visits, 4096, 1e7);
    CHECK(errno == EPIPE && threads_in_a_sweep() == 1);
    setrlimit(RLIMIT_AS, &limit);
    for (int round = 0; round < 1000; round++)
        checked_sweep(visits, 64, 1e7);
    CHECK(threads_in_a_region() == THREADS);
}

static _Atomic int frozen, thawed;

static void freeze(int number)
{
    for (frozen++; !thawed;)
        usleep(100);
}

static pthread_t workers[THREADS];
static void note_thread(pglc_call *call, int64_t worker) { workers[worker] = pthread_self(); }

static int32_t version_that_freezes_workers(void *frame, pglc_call *call)
{
    meeting_version(&(meeting){ .cycles = 1e9, .action = note_thread }, call);
    for (int worker = 1; worker < THREADS; worker++)
        pthread_kill(workers[worker], SIGTRAP);
    while (frozen < THREADS - 1)
        usleep(100);
    for (int round = 0; round < 100; round++)
        sweep_version(frame, call);
    return thawed = 1;
}

static void caller_ignores_absent_workers(void)
{
    static REGION(region, version_that_freezes_workers, 0);
    signal(SIGTRAP, freeze);
    CHECK(enter(&region, &(sweep){ 1e7, 4096, visits, 1 }) && visits[0] == 100 && visits[4095] == 100);
    meet();
}

static void libraries_use_the_programs_pool(void)
{
    meet();
    void *library = load_and_run(arguments[2], RTLD_LOCAL);
    CHECK(pool_of(library) == pglc_shared_pool_v2);
    dlclose(library);
    meet();
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        SCENARIO(children_get_their_own_workers),
        SCENARIO(a_lone_region_leaves_no_thread),
        SCENARIO(a_crash_reporter_costs_no_workers),
        SCENARIO(idle_workers_end),
        SCENARIO(process_ends_with_its_last_thread),
        SCENARIO(fork_and_exit_during_a_region),
        SCENARIO(regions_in_signal_handlers),
        SCENARIO(caller_finishes_without_threads),
        SCENARIO(caller_ignores_absent_workers),
        SCENARIO(libraries_use_the_programs_pool),
    };
    arguments = argv;
    return run_scenario(scenarios, LENGTH(scenarios), argv[1]);
}
