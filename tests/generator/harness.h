/* The start of every generated program. Counters here are volatile, so only kernels become regions. */
#define _GNU_SOURCE
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef COUNTS_WORK
#include "counting.h"
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define HARNESS static __attribute__((noinline, unused))
#define UNOPTIMISED __attribute__((optnone))
#define UNCHECKED __attribute__((no_sanitize("float-cast-overflow")))

static inline int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }
static inline int quantise(double x) { return x > -4 && x < 4 ? (int)(x * 7.75) : 0; }

enum contents { REALS, TIED_REALS, SPECIAL_REALS, BITS, SMALL, INDICES, PERMUTATION, OFFSETS };
static struct block { char *data, *mapping; size_t size, count, mapped; int contents, on_heap; } blocks[4096];
static int block_count;
static const char *kernel_name;
static uint64_t random_state, checksum;

HARNESS uint64_t next_random(void)
{
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return random_state ^ random_state >> 29;
}

HARNESS void keep_whole(uint64_t value)
{
    checksum = (checksum ^ value) * 0x9e3779b97f4a7c15u;
    checksum ^= checksum >> 32;
}

/* Kernels keep their values small. Should one overflow even so, C leaves the bits of a NaN open. */
HARNESS void keep_real(double value)
{
    uint64_t bits = 1;
    if (value == value)
        memcpy(&bits, &value, sizeof bits);
    keep_whole(bits);
}

HARNESS void adopt(void *data, size_t size, size_t count, int contents, long bound)
{
    blocks[block_count++] = (struct block){ data, NULL, size, count, 0, contents, 0 };
    uint64_t offset = 0, rotation = next_random() >> 40;
    for (volatile size_t i = 0; i < count; i++) {
        uint64_t bits = next_random(), high = bits >> 20;
        if (contents < BITS) {
            double value = (contents == REALS ? (bits >> 11) * 0x1p-53 : high % 5 * 0.25) * (bits & 64 ? -1 : 1);
            if (contents == SPECIAL_REALS && high % 16 < 2)
                value = copysign(high % 16 ? NAN : INFINITY, value);
            float single = (float)value;
            memcpy(&bits, size == sizeof single ? (void *)&single : (void *)&value, size);
        } else if (contents == SMALL) {
            bits = high % (2 * bound + 1) - bound;
        } else if (contents == INDICES) {
            bits = high % (bits & 64 ? bound : (bound + 7) / 8);
        } else if (contents == PERMUTATION) {
            bits = (i * 100003 + rotation) % bound;
        } else if (contents == OFFSETS) {
            bits = offset;
            offset += high % (bound + 1);
        }
        memcpy((char *)data + i * size, &bits, size);
    }
}

/* On the heap, or hard against the unreadable page before it or after it. */
HARNESS void *array(size_t size, size_t count, int contents, long bound)
{
    size_t page = sysconf(_SC_PAGESIZE), bytes = size * count, inner = (bytes + page - 1) / page * page;
    int place = (next_random() >> 40) % 4;
    char *mapping = NULL, *data;
    if (place == 0) {
        data = malloc(bytes + !bytes);
    } else {
        mapping = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(mapping + page, inner, PROT_READ | PROT_WRITE);
        data = mapping + page + (place == 1 ? 0 : inner - bytes);
    }
    adopt(data, size, count, contents, bound);
    struct block *block = &blocks[block_count - 1];
    block->mapping = mapping, block->mapped = inner + 2 * page, block->on_heap = !mapping;
    return data;
}

/* Row pointers: rising, falling or shuffled, with or without gaps. With `shared`, two are the same. */
HARNESS void *rows(size_t size, size_t count, size_t length, int contents, long bound, int shared)
{
    size_t pitch = length + (next_random() >> 40) % 2 * 3, order = (next_random() >> 40) % 3;
    char *data = array(size, count ? (count - 1) * pitch + length : 0, contents, bound);
    char *table = array(sizeof(char *), count, BITS, 0);
    blocks[block_count - 1].count = 0;
    for (volatile size_t i = 0; i < count; i++) {
        size_t own = shared && i == count - 1 ? count / 3 : i;
        char *row = data + (order == 0 ? own : order == 1 ? count - 1 - own : own * 100003 % count) * pitch * size;
        memcpy(table + i * sizeof row, &row, sizeof row);
    }
    return table;
}

HARNESS void *planes(size_t size, size_t count, size_t height, size_t length, int contents, long bound, int shared)
{
    char **lines = rows(size, count * height, length, contents, bound, shared);
    char ***table = array(sizeof(char **), count, BITS, 0);
    blocks[block_count - 1].count = 0;
    for (volatile size_t i = 0; i < count; i++)
        table[i] = lines + i * height;
    return table;
}

HARNESS void hash_and_free_arrays(void)
{
    while (block_count > 0) {
        struct block *block = &blocks[--block_count];
        for (volatile size_t i = 0; i < block->count; i++) {
            union { uint64_t whole; double real; float single; } value = { 0 };
            memcpy(&value, block->data + i * block->size, block->size);
            if (block->contents < BITS)
                keep_real(block->size == sizeof(float) ? value.single : value.real);
            else
                keep_whole(value.whole);
        }
        if (block->on_heap)
            free(block->data);
        else if (block->mapping)
            munmap(block->mapping, block->mapped);
    }
}

#ifdef COUNTS_WORK
/* A region that runs before any is counted, so that the runtime has started. */
__attribute__((constructor)) static void start_runtime(void)
{
    static double sines[1000];
    for (int i = 0; i < 1000; i++)
        sines[i] = sin(i);
    keep_real(sines[next_random() % 1000]);
}
#endif

HARNESS void begin_kernel(const char *name, uint64_t seed)
{
    printf("%s", kernel_name = name);
    fflush(stdout);
    random_state = seed;
}

static int is_warm; /* The first calls start the runtime and sample the math library, and are not counted. */

HARNESS void begin_call(int rounding_mode)
{
    fesetround(rounding_mode);
#ifdef READS_FLAGS
    feclearexcept(FE_ALL_EXCEPT);
#endif
    errno = 0;
#ifdef COUNTS_WORK
    set_counting(is_warm);
#endif
}

HARNESS void end_call(void)
{
    int error = errno * !!(math_errhandling & MATH_ERRNO);
#ifdef COUNTS_WORK
    set_counting(0);
    fprintf(stderr, "%s %ld\n", kernel_name, steps);
#endif
#ifdef READS_FLAGS
    keep_whole(fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW));
#endif
    fesetround(FE_TONEAREST);
    hash_and_free_arrays();
    printf(" %016llx/%d", (unsigned long long)checksum, error);
    fflush(stdout);
    checksum = 0;
}

/* Runs a test on a thread with little stack to spare. Below its guard page lies data that must not change. */
HARNESS void on_stack(void *(*test)(void *), size_t bytes)
{
    size_t page = sysconf(_SC_PAGESIZE), below = 1 << 18;
    bytes += MAX(64 << 10, PTHREAD_STACK_MIN);
#ifdef __SANITIZE_ADDRESS__
    bytes += 1 << 20;
#endif
    char *data = mmap(NULL, below + page + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(data + below, page, PROT_NONE);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, data + below + page, bytes);
    pthread_create(&thread, &attributes, test, NULL);
    pthread_join(thread, NULL);
    printf(" %s", data[0] || memcmp(data, data + 1, below - 1) ? "overwritten" : "intact");
    munmap(data, below + page + bytes);
}

static sigjmp_buf time_out;
HARNESS void leave_at_once(int signal) { siglongjmp(time_out, signal); }

/* Whether anything goes on writing once a handler has left `work`. The timing cannot change the answer. */
HARNESS int written_after_time_out(void (*work)(double *, int, int))
{
    enum { COUNT = 2000 };
    static double results[COUNT + 1];
    signal(SIGALRM, leave_at_once);
    if (!sigsetjmp(time_out, 1)) {
        ualarm(500, 0);
        work(results, COUNT, 200);
        ualarm(0, 0);
    }
    memset(results, 0, sizeof results);
    usleep(2000);
    return memcmp(results, results + 1, sizeof results - sizeof *results) != 0;
}

/* CLONE_VM changes nothing, and is refused in a process with other threads. */
HARNESS int is_alone(void)
{
    int saved = errno, result = !unshare(CLONE_VM);
    errno = saved;
    return result;
}
