/* pglc_find_indices. Checking each read of x[index[k]] would slow a sparse product by a third, so the indices are
 * checked ahead, many at a time. Rows usually follow one another in memory, and then one call serves several. */
#include "coarse_round.h"
#include "system.h"

enum { PAGE_BYTES = 4096, BLOCK_BYTES = 256, LINE_BYTES = 64, AHEAD_BYTES = 2048 };

typedef struct bounds {
    int64_t least, most;
} bounds;

/* Returns the address of the first index that is out of bounds, or else `end`. */
#define DEFINE_SCAN(name, type, attributes)                                                                  \
    attributes static uintptr_t name(uintptr_t at, uintptr_t end, type least, type most)                     \
    {                                                                                                        \
        typedef type __attribute__((aligned(1), may_alias)) index;                                           \
        for (; end - at >= BLOCK_BYTES; at += BLOCK_BYTES) {                                                 \
            for (uintptr_t line = 0; line < BLOCK_BYTES; line += LINE_BYTES)                                 \
                __builtin_prefetch((const char *)at + line + AHEAD_BYTES);                                   \
            type low = least, high = most;                                                                   \
            for (size_t i = 0; i < BLOCK_BYTES / sizeof(type); i++) {                                        \
                type each = ((const index *)at)[i];                                                          \
                low = each < low ? each : low;                                                               \
                high = each > high ? each : high;                                                            \
            }                                                                                                \
            if (low < least || high > most)                                                                  \
                break;                                                                                       \
        }                                                                                                    \
        while (end - at >= sizeof(type) && *(const index *)at >= least && *(const index *)at <= most)        \
            at += sizeof(type);                                                                              \
        return at;                                                                                           \
    }

DEFINE_SCAN(scan_wide, int64_t, )
DEFINE_SCAN(scan_narrow, int32_t, )
#if defined(__x86_64__)
DEFINE_SCAN(scan_narrow_avx2, int32_t, __attribute__((target("avx2"))))
#else
#define scan_narrow_avx2 scan_narrow
#endif

static uintptr_t scan(const pglc_round *round, const pglc_gather *gather, uintptr_t first, uintptr_t end, bounds within)
{
    if (gather->index_bytes == 8)
        return scan_wide(first, end, within.least, within.most);
    bool has_avx2 = pglc_state_of(round->call)->settings.isa >= PGLC_ISA_AVX2;
    int32_t least = (int32_t)pglc_max(within.least, INT32_MIN), most = (int32_t)pglc_min(within.most, INT32_MAX);
    return (has_avx2 ? scan_narrow_avx2 : scan_narrow)(first, end, least, most);
}

/* The indices that lead into the same window as the one at `first`. There are none if that one may not be used. */
static bool find_bounds(pglc_chunk *chunk, const pglc_gather *gather, uintptr_t array, uintptr_t first, bounds *found)
{
    const uintptr_t farthest = UINT64_C(1) << 60, stride = (uintptr_t)gather->stride;
    int32_t narrow;
    int64_t index;
    memcpy(gather->index_bytes == 8 ? (void *)&index : &narrow, (const void *)first, (size_t)gather->index_bytes);
    index = gather->index_bytes == 8 ? index : narrow;
    int64_t least = gather->is_unsigned ? 0 : -(int64_t)(farthest / stride);
    if (index < least || index > (int64_t)(farthest / stride))
        return false;
    uintptr_t address = array + (uintptr_t)index * stride;
    pglc_span window = pglc_find_window(chunk, address, gather->bytes);
    uintptr_t below = address - window.first, above = window.end - (uintptr_t)gather->bytes - address;
    found->least = pglc_max(index - (int64_t)((below < farthest ? below : farthest) / stride), least);
    found->most = index + (int64_t)((above < farthest ? above : farthest) / stride);
    return window.end;
}

pglc_span pglc_find_indices(pglc_chunk *chunk, const pglc_gather *gather, uintptr_t array, uintptr_t first, int64_t bytes,
                            uintptr_t checked_end)
{
    const pglc_span none = { 0, 0 };
    uintptr_t end = first + (uintptr_t)bytes;
    pglc_span unwritten = end > first ? pglc_readable_span(&chunk->round->footprint, PGLC_NOBODY, first, end) : none;
    bounds within;
    if (!unwritten.end)
        atomic_store_explicit(&chunk->round->has_met_write, true, memory_order_relaxed);
    if (!unwritten.end || !find_bounds(chunk, gather, array, first, &within))
        return none;
    uintptr_t ahead = end;
    if (checked_end + LINE_BYTES - first <= (uintptr_t)bytes + LINE_BYTES && !pglc_is_under_valgrind()) {
        uintptr_t mapped_end = ((end - 1) | (PAGE_BYTES - 1)) + 1;
        ahead = first + ((uintptr_t)bytes + AHEAD_BYTES) / BLOCK_BYTES * BLOCK_BYTES;
        ahead = ahead < mapped_end ? ahead : mapped_end;
        ahead = ahead < unwritten.end ? ahead : unwritten.end;
    }
    uintptr_t reached = scan(chunk->round, gather, first, ahead, within);
    if (reached >= end)
        return (pglc_span){ first, reached };
    atomic_store_explicit(&chunk->round->has_met_write, true, memory_order_relaxed);
    return none;
}
