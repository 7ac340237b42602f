/* Linked into a program that is being profiled. Its counters and its trace lie in a shared mapping of a file,
 * so they outlast a crash or a kill. passes/graph/instrument.py gives the layout, and code.py the records. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { CLOCK, LIMIT, USED, WINDOW };
enum { NUMBER_BITS = 28, COUNT_BITS = 12, RANK_SHIFT = NUMBER_BITS + COUNT_BITS };
enum { UNTRACED = (1 << (64 - RANK_SHIFT)) - 1, SMALLEST_WINDOW = 2 };

_Alignas(PAGE_BYTES) uint64_t __pglc_words[ALL_WORDS];
_Thread_local uint64_t __pglc_rank = UNTRACED; /* so only the first thread is traced */

static uint64_t *const trace = __pglc_words + FIRST_TRACE_WORD;
static const uint64_t capacity = ALL_WORDS - FIRST_TRACE_WORD;
static volatile int is_busy; /* a signal handler must not trace in the middle of a record */

static uint64_t length_of(uint64_t head) { return 1 + (head >> NUMBER_BITS & ((1 << COUNT_BITS) - 1)); }

/* Narrows every loop's window, and drops what falls outside, until a third of the buffer is free. */
static void narrow(void)
{
    uint64_t used = __pglc_words[USED], window = __pglc_words[WINDOW];
    *(volatile uint64_t *)&__pglc_words[USED] = 0;
    while (used > capacity / 3 * 2 && window > SMALLEST_WINDOW) {
        uint64_t kept = 0, highest = 0;
        window -= (window + 7) / 8;
        for (uint64_t at = 0, length; at < used; at += length) {
            uint64_t rank = trace[at] >> RANK_SHIFT;
            length = length_of(trace[at]);
            if (rank < window) {
                memmove(trace + kept, trace + at, length * sizeof *trace);
                kept += length;
                highest = rank > highest ? rank : highest;
            }
        }
        if (kept == used) /* no loop has come near the window yet */
            window = highest < SMALLEST_WINDOW ? SMALLEST_WINDOW : highest + 1;
        used = kept;
    }
    __pglc_words[WINDOW] = window;
    __pglc_words[LIMIT] = used > capacity / 3 * 2 ? 0 : window;
    __pglc_words[USED] = used;
}

void __pglc_trace(uint64_t head, ...)
{
    if (is_busy)
        return;
    is_busy = 1;
    uint64_t length = length_of(head);
    if (__pglc_words[USED] + length > capacity)
        narrow();
    if (head >> RANK_SHIFT < __pglc_words[LIMIT]) {
        uint64_t *record = trace + __pglc_words[USED];
        va_list words;
        va_start(words, head);
        record[0] = head;
        for (uint64_t at = 1; at < length; at++)
            record[at] = va_arg(words, uint64_t);
        va_end(words);
        __pglc_words[USED] += length;
    }
    is_busy = 0;
}

/* A child counts in memory of its own, and its limit of 0 stops it tracing. */
static void detach(void)
{
    mmap(__pglc_words, sizeof __pglc_words, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

__attribute__((constructor(1))) static void attach(void)
{
    const char *path = getenv("PGLC_TRACE_FILE");
    FILE *file = path ? fopen(path, "r+") : 0; /* a program may have an `open` of its own */
    if (!file)
        return;
    unsetenv("PGLC_TRACE_FILE");
    if (mmap(__pglc_words, sizeof __pglc_words, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED, fileno(file), 0) !=
        MAP_FAILED) {
        __pglc_words[LIMIT] = __pglc_words[WINDOW] = UNTRACED;
        __pglc_rank = 0;
        pthread_atfork(0, 0, detach);
    }
    fclose(file);
}
