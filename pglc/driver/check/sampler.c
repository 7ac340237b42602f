/* Records the call stack at intervals of the program's CPU time. It needs no privileges.
 *
 * The samples go to a mapped file, so they outlast _exit and a crash. Its first word counts the words that follow.
 * Each sample is a number of frames, and then their addresses in the executable, innermost first. Frames in
 * libraries have the address 0. */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MOST_FRAMES = 256, OWN_FRAMES = 2 /* the handler and its trampoline */, INTERVAL_NS = 1999993 };
#define SIGNAL (SIGRTMAX - 3) /* SIGPROF may be the program's own */

static uint32_t *words;
static uintptr_t base;

static void take_sample(int signal)
{
    (void)signal;
    int saved_errno = errno;
    void *frames[MOST_FRAMES];
    uint32_t addresses[MOST_FRAMES], count = 0;
    for (int at = OWN_FRAMES, depth = backtrace(frames, MOST_FRAMES); at < depth; at++) {
        uintptr_t address = (uintptr_t)frames[at] - base - (at > OWN_FRAMES); /* within the call, not after it */
        address = address <= UINT32_MAX ? address : 0;
        if (!(count && addresses[count - 1] == address))
            addresses[count++] = (uint32_t)address;
    }
    uint32_t used = __atomic_load_n(words, __ATOMIC_RELAXED);
    while (used + count + 2 < WORDS)
        if (__atomic_compare_exchange_n(words, &used, used + count + 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            words[used + 1] = count;
            for (uint32_t at = 0; at < count; at++)
                words[used + 2 + at] = addresses[at];
            break;
        }
    errno = saved_errno;
}

/* Unlike setitimer's, this timer does not outlive an exec. */
static void start_timer(void)
{
    timer_t timer;
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGNAL };
    struct itimerspec period = { { 0, INTERVAL_NS }, { 0, INTERVAL_NS } };
    if (!timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer))
        timer_settime(timer, 0, &period, NULL);
}

static int note_base(struct dl_phdr_info *executable, size_t size, void *unused)
{
    (void)size, (void)unused;
    base = executable->dlpi_addr;
    return 1;
}

__attribute__((constructor(101))) static void start(void)
{
    int saved_errno = errno;
    const char *name = getenv("PGLC_SAMPLES_FILE");
    int file = name ? open(name, O_RDWR) : -1;
    words = mmap(NULL, WORDS * sizeof *words, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (words != MAP_FAILED) {
        void *frame;
        backtrace(&frame, 1); /* the first call loads the unwinder, which a handler must not do */
        dl_iterate_phdr(note_base, NULL);
        sigaction(SIGNAL, &(struct sigaction){ .sa_handler = take_sample, .sa_flags = SA_RESTART }, NULL);
        pthread_atfork(NULL, NULL, start_timer);
        start_timer();
    }
    errno = saved_errno;
}
