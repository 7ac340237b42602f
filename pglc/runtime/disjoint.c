/* pglc_disjoint: sorts the rows that are written, and looks for each of the others in the gaps between them. */
#include "scratch.h"

enum { ROWS_ON_STACK = 32 };

typedef struct span {
    uintptr_t begin, end;
} span;

static int64_t row_count(const pglc_extent *extent)
{
    int64_t count = extent->begin >= extent->end ? 0 : extent->count < 0 ? 1 : extent->count;
    return __builtin_mul_overflow(count, pglc_max(extent->inner_count, 1), &count) ? INT64_MAX : count;
}

static uintptr_t entry_of(uintptr_t table, int64_t offset)
{
    uintptr_t entry;
    memcpy(&entry, (const void *)(table + (uintptr_t)offset), sizeof entry);
    return entry;
}

/* The loop itself need not use every row of every inner table, so they may not all exist. */
static bool inner_tables_exist(const pglc_extent *extent)
{
    enum { PAGE_BYTES = 4096 };
    uintptr_t bytes = (uintptr_t)extent->inner_count * sizeof(void *), known_page = 0;
    for (int64_t i = 0; i < extent->count; i++) {
        uintptr_t first = entry_of((uintptr_t)extent->rows, i * extent->stride) + (uintptr_t)extent->inner_first * sizeof(void *);
        bool is_known = i > 0 && first / PAGE_BYTES == known_page && (first + bytes - 1) / PAGE_BYTES == known_page;
        if (!is_known && !pglc_readable((const void *)first, (int64_t)bytes))
            return false;
        known_page = (first + bytes - 1) / PAGE_BYTES;
    }
    return true;
}

/* A row that wraps round the address space, where order means nothing, comes out empty. */
static span row_of(const pglc_extent *extent, int64_t number)
{
    uintptr_t row = (uintptr_t)extent->rows;
    if (extent->inner_count > 0)
        row = entry_of(entry_of(row, number / extent->inner_count * extent->stride),
                       (extent->inner_first + number % extent->inner_count) * (int64_t)sizeof(void *));
    else if (extent->count > 0)
        row = entry_of(row, number * extent->stride);
    return (span){ row + (uintptr_t)extent->begin, row + (uintptr_t)extent->end };
}

static void list_rows(const pglc_extent *extent, span *spans)
{
    const int64_t count = row_count(extent);
    for (int64_t i = 0; i < count; i++)
        spans[i] = row_of(extent, i);
    /* Allocators hand out rows in rising or in falling order. */
    if (count > 1 && spans[0].begin > spans[count - 1].begin)
        for (int64_t i = 0, j = count - 1; i < j; i++, j--) {
            span first = spans[i];
            spans[i] = spans[j];
            spans[j] = first;
        }
}

static int64_t end_of_run(const span *spans, int64_t start, int64_t count)
{
    int64_t end = pglc_min(start + 1, count);
    while (end < count && spans[end - 1].begin <= spans[end].begin)
        end++;
    return end;
}

/* A merge sort of the runs that are already in order, which are few. qsort would call malloc. */
static const span *sort_spans(span *spans, span *spare, int64_t count)
{
    while (end_of_run(spans, 0, count) < count) {
        for (int64_t out = 0; out < count;) {
            int64_t left = out, middle = end_of_run(spans, left, count);
            int64_t right = middle, end = end_of_run(spans, middle, count);
            while (out < end) {
                bool from_left = right == end || (left < middle && spans[left].begin <= spans[right].begin);
                spare[out++] = spans[from_left ? left++ : right++];
            }
        }
        span *merged = spare;
        spare = spans;
        spans = merged;
    }
    return spans;
}

/* Most rows lie in the same gap as the one before, or in the next. */
static bool lie_in_gaps(const pglc_extent *extent, const span *written, int64_t count)
{
    const int64_t rows = row_count(extent);
    for (int64_t i = 0, next = 0; i < rows; i++) {
        const span row = row_of(extent, i);
        next += next < count && written[next].end <= row.begin;
        if ((next > 0 && written[next - 1].end > row.begin) || (next < count && written[next].end <= row.begin)) {
            next = 0;
            for (int64_t high = count; next < high;) {
                const int64_t middle = (next + high) / 2;
                if (written[middle].end <= row.begin)
                    next = middle + 1;
                else
                    high = middle;
            }
        }
        if (row.begin >= row.end || (next < count && written[next].begin < row.end))
            return false;
    }
    return true;
}

static bool rows_are_disjoint(const pglc_extent *extents, int64_t count, span *spans, int64_t rows)
{
    for (int64_t i = 0, listed = 0; i < count; i++) {
        if (extents[i].inner_count > 0 && row_count(&extents[i]) > 0 && !inner_tables_exist(&extents[i]))
            return false;
        if (extents[i].written) {
            list_rows(&extents[i], spans + listed);
            listed += row_count(&extents[i]);
        }
    }
    const span *written = sort_spans(spans, spans + rows, rows);
    for (int64_t i = 0; i < rows; i++)
        if (written[i].begin >= written[i].end || (i > 0 && written[i].begin < written[i - 1].end))
            return false;
    for (int64_t i = 0; i < count; i++)
        if (!extents[i].written && !lie_in_gaps(&extents[i], written, rows))
            return false;
    return true;
}

int32_t pglc_disjoint(const pglc_extent *extents, int64_t count)
{
    int64_t rows = 0, bytes;
    for (int64_t i = 0; i < count; i++) {
        const int64_t own = row_count(&extents[i]);
        if (own == INT64_MAX || __builtin_add_overflow(rows, extents[i].written ? own : 0, &rows))
            return 0;
    }
    if (__builtin_mul_overflow(rows, (int64_t)(2 * sizeof(span)), &bytes))
        return 0;
    span on_stack[2 * ROWS_ON_STACK];
    span *spans = rows <= ROWS_ON_STACK ? on_stack : pglc_take_scratch(bytes);
    if (!spans)
        return 0;
    bool disjoint = rows_are_disjoint(extents, count, spans, rows);
    if (spans != on_stack)
        pglc_return_scratch(spans);
    return disjoint;
}
