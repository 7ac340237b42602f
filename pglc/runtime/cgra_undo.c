#include "cgra_undo.h"
#include "system.h"

enum { BLOCK_BYTES = 64, LEAST_BLOCKS = 256 };

/* Only the `kept` bytes are ever read or put back, since the others may be another thread's. */
typedef struct cgra_saved {
    uint8_t *start;
    uint64_t kept;
    uint8_t bytes[BLOCK_BYTES];
} cgra_saved;

static cgra_saved *place_of(const cgra_undo *undo, const uint8_t *start)
{
    const uint64_t mask = (uint64_t)undo->capacity - 1;
    uint64_t at = (uintptr_t)start / BLOCK_BYTES * UINT64_C(0x9e3779b97f4a7c15) >> 24 & mask;
    while (undo->blocks[at].kept && undo->blocks[at].start != start)
        at = (at + 1) & mask;
    return &undo->blocks[at];
}

static void free_table(const cgra_undo *undo)
{
    if (undo->blocks)
        pglc_unmap(undo->blocks, (size_t)undo->capacity * sizeof(cgra_saved));
}

static bool grow(cgra_undo *undo)
{
    cgra_undo larger = *undo;
    larger.capacity = pglc_max(2 * undo->capacity, LEAST_BLOCKS);
    if (!(larger.blocks = pglc_map((size_t)larger.capacity * sizeof(cgra_saved))))
        return false;
    for (int64_t at = 0; at < undo->capacity; at++)
        if (undo->blocks[at].kept)
            *place_of(&larger, undo->blocks[at].start) = undo->blocks[at];
    free_table(undo);
    *undo = larger;
    return true;
}

bool pglc_cgra_keep(cgra_undo *undo, const void *address, int64_t bytes)
{
    for (const uint8_t *next = address, *end = next + bytes; next < end && !undo->has_failed;) {
        if (2 * undo->count >= undo->capacity && !grow(undo)) {
            undo->has_failed = true;
            break;
        }
        uint8_t *start = (uint8_t *)((uintptr_t)next & -(uintptr_t)BLOCK_BYTES);
        cgra_saved *block = place_of(undo, start);
        undo->count += !block->kept;
        block->start = start;
        for (int64_t at = next - start; at < BLOCK_BYTES && next < end; at++, next++)
            if (!(block->kept >> at & 1)) {
                block->bytes[at] = *next;
                block->kept |= UINT64_C(1) << at;
            }
    }
    return !undo->has_failed;
}

void pglc_cgra_end_undo(cgra_undo *undo)
{
    for (int64_t at = 0; undo->has_failed && at < undo->capacity; at++)
        for (uint64_t kept = undo->blocks[at].kept; kept; kept &= kept - 1)
            undo->blocks[at].start[__builtin_ctzll(kept)] = undo->blocks[at].bytes[__builtin_ctzll(kept)];
    free_table(undo);
}
