/* Calls one function once, as execution.py describes in the file `plan`, and records its launches and results.
 *
 * A seeded array has no size: each chunk of it is made when it is first touched. DMA does not touch what it cannot
 * read, so a run on the array starts with the chunks that the CPU's run has listed. */
#include "cgra_config.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK = 1 << 16, CHUNKS = 1 << 16, MOST_CHUNKS = 1 << 15, STRAYED = 70, TOO_LARGE };
enum kind { SCALAR, SEEDED, GIVEN, KEPT };

/* An argument or a global. `value` is a scalar's bits, or else a size in bytes if there is one. */
typedef struct object {
    int64_t kind, is_float, element_bytes, value;
} object;

extern void pglc_query_call(const int64_t *arguments, void *result);
extern uint8_t *const pglc_query_globals[];
extern const double *pglc_cgra_picojoules(int32_t *count) __attribute__((weak)); /* of a gate-level bench */

static int64_t arguments, objects, made;
static object *plan;
static uint8_t **spaces, **starts, (*is_made)[CHUNKS];
static FILE *launches;

/* Reals are from -1 to 1, and integers from 0 to 255, so that they can serve as subscripts. */
static void seed(int64_t at, uint8_t *to, int64_t first, int64_t bytes)
{
    const int64_t size = plan[at].element_bytes;
    for (int64_t done = 0; done + size <= bytes; done += size) {
        uint64_t hash = (uint64_t)(first + done) + ((uint64_t)(at + 1) << 40);
        for (int round = 0; round < 3; round++)
            hash = (hash ^ hash >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
        const double real = (double)(int64_t)hash * 0x1p-63;
        const float single = (float)real;
        hash >>= 56;
        memcpy(to + done, !plan[at].is_float ? (const void *)&hash : size == 4 ? (const void *)&single : &real, (size_t)size);
    }
}

static void make_chunk(int64_t at, int64_t chunk)
{
    if (++made > MOST_CHUNKS || mprotect(spaces[at] + chunk * CHUNK, CHUNK, PROT_READ | PROT_WRITE))
        _exit(TOO_LARGE);
    seed(at, spaces[at] + chunk * CHUNK, chunk * CHUNK, CHUNK);
    is_made[at][chunk] = true;
}

static void on_fault(int number, siginfo_t *fault, void *context)
{
    (void)context;
    for (int64_t at = 0; at < arguments; at++) {
        const uint64_t chunk = ((uintptr_t)fault->si_addr - (uintptr_t)spaces[at]) / CHUNK;
        if (!spaces[at] || chunk >= CHUNKS)
            continue;
        if (plan[at].kind == SEEDED) {
            make_chunk(at, (int64_t)chunk);
            return;
        }
        dprintf(STDERR_FILENO, "\n%d", (int)at);
        _exit(STRAYED);
    }
    signal(number, SIG_DFL);
}

static FILE *opened(const char *name, const char *mode)
{
    FILE *file = fopen(name, mode);
    if (!file)
        perror(name), exit(1);
    return file;
}

static void take(FILE *file, void *to, int64_t bytes)
{
    if (bytes && fread(to, (size_t)bytes, 1, file) != 1)
        exit(1);
}

/* Both runs ask for the same addresses, so that a pointer which is stored compares equal. */
static void place_argument(int64_t at)
{
    const int64_t bytes = (int64_t)CHUNK * CHUNKS, room = (plan[at].value + CHUNK - 1) / CHUNK * CHUNK;
    spaces[at] = mmap((void *)((16 + at) * bytes), (size_t)bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    starts[at] = spaces[at] + bytes / 2;
    if (spaces[at] == MAP_FAILED || (plan[at].kind == GIVEN && mprotect(starts[at] - room, (size_t)room, PROT_READ | PROT_WRITE)))
        exit(TOO_LARGE);
    starts[at] -= plan[at].kind == GIVEN ? plan[at].value : 0;
}

int32_t __real_pglc_cgra_launch(pglc_cgra_session *session, int64_t kernel, const int64_t *parameters, int64_t *states);

int32_t __wrap_pglc_cgra_launch(pglc_cgra_session *session, int64_t kernel, const int64_t *parameters, int64_t *states)
{
    const cgra_config *config = session->configs[kernel];
    const pglc_cgra_session before = *session;
    const int32_t has_failed = __real_pglc_cgra_launch(session, kernel, parameters, states);
    int64_t sum = 0, weight = 0;
    for (const int32_t *word = (const void *)config; word < (const int32_t *)(cgra_instructions(config) + config->instructions + config->routes); word++)
        sum += ++weight * *word;
    const int64_t head[] = {
        sum, has_failed, session->setup_cycles - before.setup_cycles, session->steady_cycles - before.steady_cycles,
        session->drain_cycles - before.drain_cycles, session->transfer_cycles - before.transfer_cycles,
        session->stall_cycles - before.stall_cycles,
    };
    fwrite(head, sizeof head, 1, launches);
    fwrite(parameters, sizeof *parameters, (size_t)config->parameters, launches);
    return has_failed;
}

static void put(FILE *results, int64_t at, int64_t offset, const void *data, int64_t bytes)
{
    fwrite((int64_t[]){ at, offset, bytes }, sizeof(int64_t), 3, results);
    fwrite(data, (size_t)bytes, 1, results);
}

/* Of a seeded argument, only the chunks that have changed. The function's own result follows the objects. */
static void put_results(const void *result, int64_t result_bytes)
{
    static uint8_t untouched[CHUNK];
    FILE *results = opened("results", "w"), *chunks = opened("chunks", "w");
    for (int64_t at = 0; at < objects; at++) {
        if (plan[at].kind != SCALAR && (at >= arguments || plan[at].kind == GIVEN))
            put(results, at, 0, starts[at], plan[at].value);
        for (int64_t chunk = 0; at < arguments && chunk < CHUNKS; chunk++) {
            if (!is_made[at][chunk])
                continue;
            fwrite((int64_t[]){ at, chunk }, sizeof(int64_t), 2, chunks);
            seed(at, untouched, chunk * CHUNK, CHUNK);
            if (memcmp(untouched, spaces[at] + chunk * CHUNK, CHUNK))
                put(results, at, (chunk - CHUNKS / 2) * CHUNK, spaces[at] + chunk * CHUNK, CHUNK);
        }
    }
    put(results, objects, 0, result, result_bytes);
    FILE *energy = opened("picojoules", "w");
    int32_t parts = 0;
    const double *picojoules = pglc_cgra_picojoules ? pglc_cgra_picojoules(&parts) : NULL;
    if (parts)
        fwrite(picojoules, sizeof *picojoules, (size_t)parts, energy);
    if (fclose(energy) || fclose(results) || fclose(chunks) || fclose(launches))
        perror("results"), exit(1);
}

int __wrap_main(void)
{
    FILE *file = opened("plan", "r"), *chunks = opened("chunks", "r");
    take(file, &arguments, sizeof arguments);
    take(file, &objects, sizeof objects);
    const size_t count = (size_t)objects + 1;
    int64_t *words = calloc(count, sizeof *words), result[8] = { 0 };
    plan = calloc(count, sizeof *plan), spaces = calloc(count, sizeof *spaces), starts = calloc(count, sizeof *starts);
    is_made = calloc(count, sizeof *is_made);
    for (int64_t at = 0; at < objects; at++) {
        take(file, &plan[at], sizeof *plan);
        if (at >= arguments)
            starts[at] = pglc_query_globals[at - arguments];
        else if (plan[at].kind != SCALAR)
            place_argument(at);
        if (plan[at].kind == GIVEN)
            take(file, starts[at], plan[at].value);
        else if (plan[at].kind == SEEDED && at >= arguments)
            seed(at, starts[at], 0, plan[at].value);
        words[at] = plan[at].kind == SCALAR ? plan[at].value : (int64_t)(uintptr_t)starts[at];
    }
    for (int64_t place[2]; fread(place, sizeof place, 1, chunks) == 1;)
        make_chunk(place[0], place[1]);
    launches = opened("launches", "w");
    sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO }, NULL);
    pglc_query_call(words, result);
    put_results(result, sizeof result);
    return 0;
}
