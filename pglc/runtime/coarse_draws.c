#include "coarse_draws.h"
#include "coarse.h"
#include "loaded.h"
#include "system.h"

#include <stdlib.h>

/* These must not make the linker take an archive's member that the program does not ask for. */
#pragma weak rand
#pragma weak random
#pragma weak setstate

/* glibc's default generator is x[n] = x[n - 31] + x[n - 3]. Its state is a ring of 31 words, after one that
 * setstate() leaves as KINDS * (the place of x[n - 3]) + the kind. */
enum { DEGREE = 31, LAG = 3, KIND = 3, KINDS = 5, MOST_DRAWS = 1 << 22, BATCH = 256 };
#define TABLE_BYTES ((DEGREE + MOST_DRAWS + BATCH) * sizeof *table)

int64_t pglc_drawn;
static uint32_t *table; /* the state, oldest first, and then each draw */
static int64_t first;
static uint64_t made;
static bool is_sealed, has_overflowed;

uint64_t pglc_leap(uint64_t state, uint64_t factor, uint64_t addend, uint64_t steps)
{
    for (; steps; steps /= 2, addend *= factor + 1, factor *= factor)
        state = steps % 2 ? state * factor + addend : state;
    return state;
}

static bool is_glibcs(void)
{
    const char *library = "libc.so.6\0";
    return pglc_is_in_library((uintptr_t)rand, library) && pglc_is_in_library((uintptr_t)random, library) &&
           pglc_is_in_library((uintptr_t)setstate, library);
}

static uint32_t *borrow_state(void)
{
    static int32_t stand_in[2];
    return (uint32_t *)setstate((char *)stand_in);
}

bool pglc_start_draws(void)
{
    if (!table && !(is_glibcs() && (table = pglc_map(TABLE_BYTES))))
        return false;
    if (!pglc_caller_is_alone())
        return false;
    uint32_t *state = borrow_state(), kind = state[0] % KINDS, oldest = state[0] / KINDS + LAG;
    for (uint32_t i = 0; kind == KIND && i < DEGREE; i++)
        table[i] = state[1 + (oldest + i) % DEGREE];
    setstate((char *)state);
    first = pglc_drawn;
    made = is_sealed = has_overflowed = 0;
    return kind == KIND;
}

__attribute__((noinline)) static bool make(uint64_t count)
{
    if (is_sealed || (has_overflowed |= count > MOST_DRAWS))
        return false;
    uint32_t *next = table + DEGREE + made, a = next[-3], b = next[-2], c = next[-1];
    for (uint32_t *end = table + DEGREE + count + BATCH - LAG; next < end; next += LAG) {
        next[0] = a += next[-DEGREE];
        next[1] = b += next[1 - DEGREE];
        next[2] = c += next[2 - DEGREE];
    }
    made = (uint64_t)(next - table - DEGREE);
    return true;
}

/* Only a chunk that will be undone asks for a draw that a sealed table lacks. */
int32_t pglc_draw(int64_t number)
{
    uint64_t at = (uint64_t)number - (uint64_t)first;
    return at < made || make(at < MOST_DRAWS ? at + 1 : UINT64_MAX) ? (int32_t)(table[DEGREE + at] >> 1) : 0;
}

bool pglc_seal_draws(int64_t end)
{
    return is_sealed = make((uint64_t)end - (uint64_t)first);
}

void pglc_commit_draws(void)
{
    uint64_t count = (uint64_t)(pglc_drawn - first);
    uint32_t *state = borrow_state(), rear = (uint32_t)((state[0] / KINDS + count) % DEGREE);
    for (uint32_t i = 0; i < DEGREE; i++)
        state[1 + (rear + LAG + i) % DEGREE] = table[count + i];
    state[0] = KINDS * rear + KIND;
    setstate((char *)state);
}

void pglc_free_draws(void)
{
    if (table)
        pglc_unmap(table, TABLE_BYTES);
    table = NULL;
}
