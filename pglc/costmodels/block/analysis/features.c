/* Fills the bound model's arrays. Stored models depend on them, so a change needs a new storage format. */
#include "analysis.h"

/* The columns of `facts`. The first two fields have one for each kind of edge. */
enum {
    WAITS,
    WAITS_ON_EARLIER_ITERATION = EDGE_KINDS,
    STACK_SYNC = 2 * EDGE_KINDS,
    FORWARD_NARROWER,
    FORWARD_FAILS,
    FORWARD_OTHER_PAGE,
    FORWARD_OTHER_BASE,
    FORWARD_FAR,
    FORWARDED,
    STRIDES,
    STRIDES_LINES,
    UNALIGNED,
    SPLITS_LINE,
    SAME_ADDRESS,
    SAME_LINE,
    SAME_BANK,
    SAME_OFFSET_OTHER_PAGE,
    RESULT_USED,
};
_Static_assert(RESULT_USED + 1 == FACTS && FORWARD_FAILS == STALL_COLUMN, "features.py has other columns");

enum { PREVIOUS, NEXT, VALUE_PRODUCER, ADDRESS_PRODUCER, MEMORY_PRODUCER };
typedef float facts_row[FACTS];

const int64_t workspace_bytes = sizeof(block);

static void add_forwarding_facts(const block *b, const instruction *it, const access *own, float *facts)
{
    const store *source = own->source;
    int offset = (int)(own->at & 63) - (int)(source->at & 63);
    facts[FORWARD_FAILS] = offset < 0 || offset + it->access_bytes > source->size_bytes;
    facts[FORWARD_NARROWER] = !facts[FORWARD_FAILS] && it->access_bytes < source->size_bytes;
    facts[FORWARD_OTHER_PAGE] = own->at >> 12 != source->at >> 12;
    facts[FORWARD_OTHER_BASE] = it->base != b->code[source->position]->base;
    facts[FORWARD_FAR] = own->distance > 1;
}

/* Each load is compared with the load before it, and each store with the store before it. */
static void add_memory_facts(const block *b, facts_row *facts)
{
    address previous[2] = { 0 };
    for (int position = 0; position < b->count; position++)
        if (b->code[position]->access_bytes)
            previous[b->code[position]->stores] = b->accesses[position].at - b->accesses[position].stride_bytes;
    for (int position = 0; position < b->count; position++) {
        const instruction *it = b->code[position];
        const access *own = &b->accesses[position];
        if (!it->access_bytes)
            continue;
        if (own->stride_bytes)
            facts[position][-64 < own->stride_bytes && own->stride_bytes < 64 ? STRIDES : STRIDES_LINES] = 1;
        if (misalignment(own->at, it->access_bytes))
            facts[position][(own->at & 63) + it->access_bytes > 64 ? SPLITS_LINE : UNALIGNED] = 1;
        address differing = own->at ^ previous[it->stores];
        previous[it->stores] = own->at;
        if (0 <= differing && differing < 64)
            facts[position][differing ? SAME_LINE : SAME_ADDRESS] = 1;
        else if (!(differing & 0xFC0))
            facts[position][SAME_OFFSET_OTHER_PAGE] = 1;
        else if (!(differing & 0x38))
            facts[position][SAME_BANK] = 1;
        if (own->source)
            add_forwarding_facts(b, it, own, facts[position]);
    }
}

/* Naming the stack pointer after a push or pop costs an operation, to apply the pending steps. */
static void mark_stack_syncs(const block *b, facts_row *facts)
{
    bool is_pending = false;
    for (int iteration = 0; iteration < 2; iteration++)
        for (int position = 0; position < b->count; position++) {
            const instruction *it = b->code[position];
            if (it->base == RSP || it->names_stack_pointer) {
                facts[position][STACK_SYNC] = is_pending && !it->stack_step_bytes;
                is_pending = it->stack_step_bytes;
            }
        }
}

/* Rows are numbered from 1, so that 0 is no neighbour. `first` is the number of this block's first row. */
static void link(const block *b, int64_t first, facts_row *facts, int64_t (*neighbours)[NEIGHBOURS])
{
    for (int position = 0; position < b->count; position++) {
        int64_t *own = neighbours[position];
        own[PREVIOUS] = first + (position + b->count - 1) % b->count, own[NEXT] = first + (position + 1) % b->count;
        for (const edge *e = b->edges[position]; e < b->edges[position] + b->edge_counts[position]; e++) {
            facts[position][(e->distance ? WAITS_ON_EARLIER_ITERATION : WAITS) + e->kind] = 1;
            facts[e->producer][e->kind == MEMORY ? FORWARDED : RESULT_USED] = 1;
            int slot = e->kind == MEMORY ? MEMORY_PRODUCER : e->kind == ADDRESS ? ADDRESS_PRODUCER : VALUE_PRODUCER;
            if (!own[slot] || !e->distance)
                own[slot] = first + e->producer;
        }
    }
}

/* Returns whether the slowest chain has a load of what was stored through another register. */
static bool mark_chains(const block *b, facts_row *facts, float (*shares)[CHAINS][EDGE_KINDS])
{
    bool needs_alias = false;
    for (int rank = 0; rank < b->chain_count; rank++)
        for (int at = 0; at < b->chains[rank].length; at++) {
            int position = b->chains[rank].steps[at] / EDGE_KINDS, kind = b->chains[rank].steps[at] % EDGE_KINDS;
            shares[position][rank][kind] += 1.0 / b->chains[rank].iterations;
            needs_alias |= !rank && kind == MEMORY && facts[position][FORWARD_OTHER_BASE];
        }
    return needs_alias;
}

/* `records` has the instructions of all the blocks, end to end. The arrays start as zeros. */
void analyse(block *b, const char *records, int64_t blocks, const int64_t *counts, bool alias, bool *assumes_alias,
             int64_t (*words)[WORDS], float (*amounts)[LATENCIES + EDGE_KINDS], facts_row *facts,
             int64_t (*neighbours)[NEIGHBOURS], float (*chains)[CHAINS][EDGE_KINDS])
{
    b->alias = alias;
    for (int64_t number = 0, first = 0; number < blocks; first += counts[number++]) {
        b->count = counts[number];
        for (int64_t row = first; row < first + b->count; row++) {
            const instruction *it = b->code[row - first] = (const instruction *)records;
            records += it->record_bytes;
            for (int at = 0; at < WORDS; at++)
                words[row][at] = at < WORDS - 1 ? it->words[at] : it->constant_word;
            amounts[row][0] = it->length_bytes, amounts[row][1] = it->loads, amounts[row][2] = it->stores;
            for (int kind = 0; kind < EDGE_KINDS; kind++)
                amounts[row][LATENCIES + kind] = it->latencies[kind];
        }
        trace_accesses(b);
        find_dependences(b);
        find_slowest_chains(b);
        link(b, first + 1, facts + first, neighbours + first);
        add_memory_facts(b, facts + first);
        mark_stack_syncs(b, facts + first);
        assumes_alias[number] = mark_chains(b, facts + first, chains + first) && alias;
    }
}
