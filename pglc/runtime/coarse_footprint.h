/* The memory that a round of a coarse loop touches, and whether its chunks can therefore run at once. */
#ifndef PGLC_COARSE_FOOTPRINT_H
#define PGLC_COARSE_FOOTPRINT_H

#include "coarse.h"

enum {
    PGLC_KNOWN_PAGES = 64,
    PGLC_NOBODY = -1, /* owns what no chunk may read */
};

struct pglc_footprint {
    pglc_log reads, writes, spare; /* of ranges */
    pglc_log lasting;              /* the ranges that `prepare` noted, which hold for every round */
    pglc_log cells;                /* state that lives in memory */
    pglc_span privates[PGLC_MOST_PRIVATES];
    int64_t chunk, bytes, notes, lasting_reads;
    bool has_overflowed, defers_updates;
    uintptr_t readable_pages[PGLC_KNOWN_PAGES];
};

#pragma GCC visibility push(hidden)

/* Before `prepare`, and before the first `inspect` of a round. */
void pglc_clear_footprint(pglc_footprint *footprint, const void *readable);
void pglc_start_footprint(pglc_footprint *footprint);

/* Whether no chunk touches what another writes. Updates that meet are allowed, and set `defers_updates`. */
bool pglc_chunks_are_independent(pglc_footprint *footprint);

pglc_span pglc_readable_span(const pglc_footprint *footprint, int64_t chunk, uintptr_t first, uintptr_t end);

/* The slot of the state that stands for some memory. */
const int64_t *pglc_slot_of(const pglc_footprint *footprint, const void *address);
void pglc_store_cells(const pglc_footprint *footprint);
void pglc_free_footprint(pglc_footprint *footprint);

/* A log grows no further. New pages cost so much that a round which needs many cannot win. */
void pglc_limit_logs(int64_t bytes);
void pglc_free_log(pglc_log *log);

static inline void *pglc_append(pglc_log *log, int64_t bytes)
{
    return log->limit - log->next >= bytes || pglc_grow(log, bytes) ? (log->next += bytes) - bytes : NULL;
}

#pragma GCC visibility pop

#endif
