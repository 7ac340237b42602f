#include "coarse_footprint.h"
#include "system.h"

enum {
    PAGE_BYTES = 4096,
    FEW_PAGES = 8,
    FIRST_LOG_BYTES = 1 << 16,
    ALWAYS_ALLOWED_LOG_BYTES = 1 << 21,
    MOST_LOG_BYTES = 1 << 26,
    MOST_RANGES = 1 << 17,
};

typedef struct cell {
    void *address;
    int64_t bytes, *slot, stored;
} cell;

static int64_t log_limit = ALWAYS_ALLOWED_LOG_BYTES;

void pglc_limit_logs(int64_t bytes) { log_limit = pglc_clamp(bytes, ALWAYS_ALLOWED_LOG_BYTES, MOST_LOG_BYTES); }

int32_t pglc_grow(pglc_log *log, int64_t bytes)
{
    int64_t used = log->next - log->start, size = pglc_max(2 * (log->limit - log->start), FIRST_LOG_BYTES);
    if (bytes < 0 || bytes > log_limit - used)
        return 0;
    while (size < used + bytes)
        size *= 2;
    pglc_log old = *log;
    *log = (pglc_log){ NULL }; /* a signal handler may leave before the new place is known */
    char *larger = old.start ? pglc_remap(old.start, (size_t)(old.limit - old.start), (size_t)size) : pglc_map((size_t)size);
    if (!larger) {
        *log = old;
        return 0;
    }
    *log = (pglc_log){ larger + used, larger + size, larger };
    return 1;
}

void pglc_free_log(pglc_log *log)
{
    if (log->start)
        pglc_unmap(log->start, (size_t)(log->limit - log->start));
    *log = (pglc_log){ NULL };
}

void pglc_free_footprint(pglc_footprint *it)
{
    pglc_log *logs[] = { &it->reads, &it->writes, &it->spare, &it->lasting, &it->cells };
    for (size_t i = 0; i < sizeof logs / sizeof *logs; i++)
        pglc_free_log(logs[i]);
}

static pglc_range *ranges_in(const pglc_log *log) { return (pglc_range *)log->start; }
static int64_t count_of(const pglc_log *log) { return (log->next - log->start) / (int64_t)sizeof(pglc_range); }

static void add(pglc_footprint *it, pglc_log *log, pglc_range range)
{
    pglc_range *place = count_of(log) < MOST_RANGES ? pglc_append(log, sizeof range) : NULL;
    if (place)
        *place = range;
    it->has_overflowed |= !place;
}

static void add_touch(pglc_footprint *it, pglc_range range)
{
    add(it, range.kinds < 1 << PGLC_WRITE ? &it->reads : &it->writes, range);
}

void pglc_clear_footprint(pglc_footprint *it, const void *readable)
{
    it->lasting.next = it->lasting.start;
    it->cells.next = it->cells.start;
    it->has_overflowed = false;
    memset(it->readable_pages, 0xff, sizeof it->readable_pages);
    it->readable_pages[(uintptr_t)readable / PAGE_BYTES % PGLC_KNOWN_PAGES] = (uintptr_t)readable / PAGE_BYTES;
}

void pglc_start_footprint(pglc_footprint *it)
{
    it->reads.next = it->reads.start;
    it->writes.next = it->writes.start;
    it->bytes = it->chunk = it->notes = 0;
    it->defers_updates = false;
    memset(it->privates, 0, sizeof it->privates);
    for (int64_t i = 0; i < count_of(&it->lasting); i++)
        add_touch(it, ranges_in(&it->lasting)[i]);
    it->lasting_reads = count_of(&it->reads);
}

int32_t pglc_may_load(pglc_footprint *it, uintptr_t address, int64_t bytes)
{
    const uintptr_t first = address / PAGE_BYTES, last = (address + (uintptr_t)bytes - 1) / PAGE_BYTES;
    if (last - first >= FEW_PAGES)
        return pglc_readable((const void *)address, bytes);
    for (uintptr_t page = first; page <= last; page++) {
        uintptr_t *known = &it->readable_pages[page % PGLC_KNOWN_PAGES];
        if (*known != page && !(page && pglc_readable((const void *)(page * PAGE_BYTES), 1)))
            return 0;
        *known = page;
    }
    return 1;
}

void pglc_fetch(pglc_footprint *it, void *address, int64_t bytes, int64_t *slot, int32_t kind, int32_t exists)
{
    *slot = 0;
    if (exists || pglc_may_load(it, (uintptr_t)address, bytes)) {
        memcpy(slot, address, (size_t)bytes);
        add(it, &it->lasting, (pglc_range){ (uintptr_t)address, (uintptr_t)address + (uintptr_t)bytes, PGLC_NOBODY, 1 << kind });
    }
    cell *entry = kind == PGLC_OWNED ? pglc_append(&it->cells, sizeof *entry) : NULL;
    if (entry)
        *entry = (cell){ address, bytes, slot, *slot };
    it->has_overflowed |= kind == PGLC_OWNED && !entry;
}

const int64_t *pglc_slot_of(const pglc_footprint *it, const void *address)
{
    for (cell *each = (cell *)it->cells.start; each != (cell *)it->cells.next; each++)
        if (each->address == address)
            return each->slot;
    return NULL;
}

/* One that has not changed may be read-only, absent or in another thread's use. */
void pglc_store_cells(const pglc_footprint *it)
{
    for (cell *each = (cell *)it->cells.start; each != (cell *)it->cells.next; each++)
        if (memcmp(each->slot, &each->stored, (size_t)each->bytes)) {
            memcpy(each->address, each->slot, (size_t)each->bytes);
            each->stored = *each->slot;
        }
}

static void take(pglc_footprint *it, const pglc_range *range)
{
    const uintptr_t first = range->first, end = range->end;
    const int kind = __builtin_ctz((unsigned)range->kinds);
    if (first >= end)
        return;
    if (kind < PGLC_PRIVATE) {
        it->bytes += kind == PGLC_WATCHED ? 0 : (int64_t)((end - first) & 0xffffffffff);
        add_touch(it, (pglc_range){ first, end, kind == PGLC_FIXED ? PGLC_NOBODY : (int32_t)it->chunk, 1 << kind });
        return;
    }
    pglc_span *hull = &it->privates[kind - PGLC_PRIVATE];
    hull->first = hull->end && hull->first < first ? hull->first : first;
    hull->end = hull->end > end ? hull->end : end;
}

void pglc_note(pglc_footprint *it, pglc_range *growing, uintptr_t first, int64_t bytes, int64_t slack, int32_t kind)
{
    const uintptr_t end = first + (uintptr_t)bytes;
    it->notes++;
    if (growing->kinds && (int64_t)(first - growing->end) <= slack && (int64_t)(growing->first - end) <= slack) {
        growing->first = (uintptr_t)pglc_min((int64_t)first, (int64_t)growing->first);
        growing->end = (uintptr_t)pglc_max((int64_t)end, (int64_t)growing->end);
        return;
    }
    if (growing->kinds)
        take(it, growing);
    *growing = (pglc_range){ first, end, 0, 1 << kind };
}

void pglc_end_notes(pglc_footprint *it, const pglc_range *ranges, int64_t count)
{
    for (const pglc_range *each = ranges; each < ranges + count; each++)
        if (each->kinds)
            take(it, each);
}

/* A merge sort, since qsort may call malloc. */
static void sort(pglc_range *ranges, pglc_range *spare, int64_t count)
{
    int64_t half = count / 2;
    if (!half)
        return;
    sort(ranges, spare, half);
    sort(ranges + half, spare, count - half);
    if (ranges[half - 1].first <= ranges[half].first)
        return;
    memcpy(spare, ranges, (size_t)half * sizeof *spare);
    for (int64_t left = 0, right = half, at = 0; left < half; at++)
        ranges[at] = right < count && ranges[right].first < spare[left].first ? ranges[right++] : spare[left++];
}

/* Leaves the writes sorted and disjoint. */
static bool merge_writes(pglc_footprint *it)
{
    const int32_t updated = 1 << PGLC_UPDATE;
    pglc_range *ranges = ranges_in(&it->writes);
    int64_t count = count_of(&it->writes), kept = 0;
    it->spare.next = it->spare.start;
    if (!count)
        return true;
    if (!pglc_append(&it->spare, count * (int64_t)sizeof *ranges))
        return false;
    sort(ranges, ranges_in(&it->spare), count);
    for (int64_t i = 1; i < count; i++) {
        pglc_range *last = &ranges[kept], next = ranges[i];
        if (next.first >= last->end) {
            ranges[++kept] = next;
            continue;
        }
        last->kinds |= next.kinds;
        last->end = next.end > last->end ? next.end : last->end;
        if (last->kinds & 1 << PGLC_OWNED)
            return false;
        it->defers_updates |= next.owner != last->owner;
        if (next.owner != last->owner && last->kinds != updated)
            return false;
    }
    it->writes.next = (char *)(ranges + kept + 1);
    for (int64_t i = 0; it->defers_updates && i <= kept; i++) {
        if (ranges[i].kinds == updated)
            ranges[i].owner = PGLC_NOBODY;
        else if (ranges[i].kinds & updated)
            return false;
    }
    return true;
}

pglc_span pglc_readable_span(const pglc_footprint *it, int64_t chunk, uintptr_t first, uintptr_t end)
{
    const pglc_range *writes = ranges_in(&it->writes);
    int64_t count = count_of(&it->writes), low = 0, high = count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (writes[middle].end <= first)
            low = middle + 1;
        else
            high = middle;
    }
    for (; high < count && writes[high].first < end; high++)
        if (chunk == PGLC_NOBODY || writes[high].owner != chunk)
            return (pglc_span){ 0, 0 };
    return (pglc_span){ low ? writes[low - 1].end : 0, high < count ? writes[high].first : UINTPTR_MAX };
}

bool pglc_chunks_are_independent(pglc_footprint *it)
{
    for (const pglc_span *each = it->privates; each < it->privates + PGLC_MOST_PRIVATES; each++)
        if (each->end)
            add_touch(it, (pglc_range){ each->first, each->end, PGLC_NOBODY, 1 << PGLC_OWNED });
    if (it->has_overflowed || !merge_writes(it))
        return false;
    for (const pglc_range *read = ranges_in(&it->reads); read != (pglc_range *)it->reads.next; read++)
        if (read->kinds != 1 << PGLC_WATCHED && !pglc_readable_span(it, read->owner, read->first, read->end).end)
            return false;
    return true;
}
