#include "workers.h"
#include "machine.h"
#include "modules.h"
#include "start_thread.h"
#include "system.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

enum {
    GUARD_BYTES = 1 << 20,  /* as below the main thread's stack */
    MARGIN_BYTES = 1 << 20, /* for the C library's part of a thread, and the frames above the program's code */
    DUMPED_BYTES = 16 << 20,
    EXIT_SPIN_NS = 100000,
    /* Workers leave only faults unblocked. A real one of these, on another thread, recurs until the program's
     * own action is back. */
    BORROWED_SIGNAL = SIGILL,
};

static long own_process(void) { return pglc_syscall(SYS_getpid, 0, 0, 0, 0); }

static void *live(void *argument)
{
    pglc_worker *self = argument;
    jmp_buf way_out;
    pglc_syscall(SYS_prctl, PR_SET_NAME, (long)PGLC_WORKER_NAME, 0, 0);
    if (!_setjmp(way_out)) {
        atomic_store(&self->way_out, &way_out);
        atomic_store(&self->id, pglc_syscall(SYS_gettid, 0, 0, 0, 0));
        self->serve(self);
    }
    atomic_store(&self->way_out, NULL);
    return NULL;
}

static void unmap_stack(pglc_worker *worker)
{
    if (worker->mapping)
        pglc_unmap(worker->mapping, worker->mapped_bytes);
    worker->mapping = NULL;
    worker->mapped_bytes = 0;
}

/* The C library's own stacks count against the memory that may be committed, and these may be as large as
 * all of it. So they must stay out of mlockall and core dumps too. */
static bool map_stack(pglc_worker *worker, size_t bytes)
{
    unmap_stack(worker);
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    long pages = pglc_syscall6(SYS_mmap, 0, (long)bytes, PROT_NONE, flags, -1, 0);
    if (pages < 0)
        return false;
    worker->mapping = (char *)pages;
    worker->mapped_bytes = bytes;
    if (bytes > DUMPED_BYTES) {
        pglc_syscall(SYS_munlock, pages, (long)bytes - DUMPED_BYTES, 0, 0);
        pglc_syscall(SYS_madvise, pages, (long)bytes - DUMPED_BYTES, MADV_DONTDUMP, 0);
    }
    if (pglc_syscall(SYS_mprotect, pages + GUARD_BYTES, (long)bytes - GUARD_BYTES, PROT_READ | PROT_WRITE, 0) != 0)
        unmap_stack(worker);
    return worker->mapping;
}

void pglc_forget_workers(pglc_workers *workers)
{
    memset(workers->each, 0, (size_t)(workers->count + 1) * sizeof *workers->each);
    workers->count = 0;
}

bool pglc_workers_are_running(const pglc_workers *workers)
{
    return workers->count && !atomic_load(&workers->stopping) && workers->process == own_process();
}

static void join(pglc_workers *workers)
{
    /* A child made by _Fork or clone has run no fork handler. */
    if (workers->process != own_process())
        pglc_forget_workers(workers);
    /* After the program's last thread has ended, it is a worker that runs exit, on the stack that it has. */
    for (; workers->count > 0; workers->count--)
        if (pthread_join(workers->each[workers->count].thread, NULL) != 0)
            memset(&workers->each[workers->count], 0, sizeof *workers->each);
    atomic_store(&workers->stopping, false);
}

bool pglc_start_workers(pglc_workers *workers, int64_t count, int64_t cpus, size_t stack_bytes,
                        size_t thread_local_bytes, void (*serve)(pglc_worker *))
{
    if (!pglc_workers_are_running(workers)) {
        join(workers);
        workers->process = own_process();
        workers->stack_bytes = stack_bytes;
        workers->named = 0;
    }
    size_t bytes = GUARD_BYTES + workers->stack_bytes + (thread_local_bytes / MARGIN_BYTES + 2) * MARGIN_BYTES;
    for (; workers->count < count; workers->count++) {
        pglc_worker *next = &workers->each[workers->count + 1];
        workers->places = pglc_max(workers->places, workers->count + 1);
        if (next->mapped_bytes < bytes && !map_stack(next, bytes))
            return false;
        next->has_own_cpu = workers->count + 1 < cpus;
        next->serve = serve;
        next->next_move_ns = 0;
        atomic_store(&next->id, 0);
        if (!pglc_start_thread_on(&next->thread, next->mapping + GUARD_BYTES, next->mapped_bytes - GUARD_BYTES, live, next))
            return false;
        if (next->has_own_cpu) /* or it may wait behind its creator until a short job is over */
            pglc_move_off_this_cpu(next->thread);
    }
    return true;
}

void pglc_name_late_workers(pglc_workers *workers)
{
    while (workers->named < workers->count) {
        const pglc_worker *each = &workers->each[++workers->named];
        if (!atomic_load(&each->id) && pglc_workers_are_running(workers)) {
            int saved = errno;
            pthread_setname_np(each->thread, PGLC_WORKER_NAME);
            errno = saved;
        }
    }
}

void pglc_ask_workers_to_stop(pglc_workers *workers)
{
    atomic_store(&workers->stopping, true);
    for (int64_t i = 1; i <= workers->count; i++) {
        /* An invitation that a signal cut short may have cleared this and woken nobody. */
        atomic_store(&workers->each[i].invitations.has_sleepers, 1);
        pglc_counter_increment(&workers->each[i].invitations);
    }
}

/* Returns whether the thread may still exist. */
static bool signal_worker(const pglc_workers *workers, int64_t number, int signal)
{
    long id = atomic_load(&workers->each[number].id);
    return !id || pglc_syscall(SYS_tgkill, workers->process, id, signal, 0) == 0;
}

/* pthread_join would return before the kernel has dropped the thread, and it calls free. */
static void await_exits(const pglc_workers *workers)
{
    int64_t deadline_ns = pglc_now_ns() + EXIT_SPIN_NS;
    for (int64_t i = 1; i <= workers->count; i++)
        while (signal_worker(workers, i, 0))
            if (pglc_now_ns() > deadline_ns)
                pglc_syscall(SYS_nanosleep, (long)&(struct timespec){ 0, EXIT_SPIN_NS / 4 }, 0, 0, 0);
}

static pglc_workers *_Atomic interrupted;

static void jump_out(int signal)
{
    (void)signal;
    pglc_workers *workers = atomic_load(&interrupted);
    long id = pglc_syscall(SYS_gettid, 0, 0, 0, 0);
    for (int64_t i = 1; i <= workers->count; i++)
        if (atomic_load(&workers->each[i].id) == id && atomic_load(&workers->each[i].way_out))
            pglc_jump(*atomic_load(&workers->each[i].way_out), 1);
}

void pglc_stop_workers(pglc_workers *workers, bool by_force)
{
    if (!pglc_workers_are_running(workers)) {
        atomic_store(&workers->stopping, true);
        return;
    }
    pglc_ask_workers_to_stop(workers);
    struct sigaction own = { .sa_handler = jump_out }, programs;
    if (by_force) {
        atomic_store(&interrupted, workers);
        sigaction(BORROWED_SIGNAL, &own, &programs);
        for (int64_t i = 1; i <= workers->count; i++)
            signal_worker(workers, i, BORROWED_SIGNAL);
    }
    await_exits(workers);
    if (by_force)
        sigaction(BORROWED_SIGNAL, &programs, NULL);
}

void pglc_free_workers(pglc_workers *workers)
{
    pglc_ask_workers_to_stop(workers);
    join(workers);
    for (int64_t i = 1; i <= workers->places; i++)
        unmap_stack(&workers->each[i]);
}
