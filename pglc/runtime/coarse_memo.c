#include "coarse_memo.h"
#include "system.h"

enum {
    ENTRIES = 256,
    LEAST_NOTES = 64,        /* a shorter inspection is quicker than a comparison */
    MOST_BYTES = 1 << 20,
    CYCLES_PER_BYTE = 2,     /* of the round, for each byte compared */
    PATIENT_MISSES = 4,
    MISSES_PER_RETRY = 64,
};

/* Its log has the key, an answer, each chunk's iterations and state, the writes, and each range read with its bytes. */
typedef struct entry {
    uint64_t hash;
    int64_t misses; /* in a row. The first stores nothing, since most questions never come again. */
    bool is_whole;
    pglc_log log;
} entry;

typedef struct answer {
    int64_t key_bytes, chunk_count, write_bytes;
    pglc_span privates[PGLC_MOST_PRIVATES];
    bool has_ended, defers_updates;
} answer;

static entry entries[ENTRIES], *asked;
static pglc_log key;

static bool put(pglc_log *log, const void *data, int64_t bytes)
{
    char *place = pglc_append(log, bytes);
    return !bytes || (place && memcpy(place, data, (size_t)bytes));
}

static void get(const char **at, void *data, int64_t bytes)
{
    memcpy(data, *at, (size_t)bytes);
    *at += bytes;
}

static int64_t used(const pglc_log *log) { return log->next - log->start; }

static entry *entry_for(const pglc_round *round, pglc_question question)
{
    const pglc_loop *loop = round->loop;
    key.next = key.start;
    bool fits = put(&key, &question, sizeof question);
    for (int64_t i = 0; i < loop->value_slots; i++)
        fits &= !(loop->roles[i] & PGLC_INSPECTED) || put(&key, &round->values[i], 8);
    uint64_t hash = 0;
    for (const uint64_t *word = (uint64_t *)key.start; word != (uint64_t *)key.next; word++)
        hash = (hash ^ hash >> 29 ^ *word) * UINT64_C(0x9e3779b97f4a7c15);
    if (!fits || !put(&key, round->footprint.lasting.start, used(&round->footprint.lasting)))
        return NULL;
    entry *found = &entries[(hash >> 40) % ENTRIES];
    if (found->hash != hash)
        *found = (entry){ .hash = hash, .log = found->log };
    return found;
}

static bool reads_are_unchanged(pglc_footprint *footprint, const char *at, const char *end)
{
    for (pglc_span span; at < end; at += span.end - span.first) {
        get(&at, &span, sizeof span);
        if (!pglc_may_load(footprint, span.first, (int64_t)(span.end - span.first)) ||
            memcmp((const void *)span.first, at, span.end - span.first))
            return false;
    }
    return true;
}

bool pglc_recall(pglc_round *round, pglc_question question, bool *has_ended)
{
    const pglc_loop *loop = round->loop;
    pglc_footprint *footprint = &round->footprint;
    if (!(asked = loop->flags & PGLC_LOOP_USES_TABLES || footprint->has_overflowed ? NULL : entry_for(round, question)))
        return false;
    asked->misses++;
    const char *at = asked->log.start;
    answer found;
    if (!asked->is_whole || (get(&at, &found, sizeof found), found.key_bytes != used(&key)) || memcmp(at, key.start, (size_t)used(&key)))
        return false;
    at += found.key_bytes;
    const char *writes = at + found.chunk_count * 8 * (1 + loop->state_slots);
    footprint->writes.next = footprint->writes.start;
    if (!reads_are_unchanged(footprint, writes + found.write_bytes, asked->log.next) || !put(&footprint->writes, writes, found.write_bytes))
        return false;
    for (round->chunk_count = 0; round->chunk_count < found.chunk_count; round->chunk_count++) {
        pglc_chunk *chunk = &round->chunks[round->chunk_count];
        get(&at, &chunk->iterations, 8);
        get(&at, chunk->state, 8 * loop->state_slots);
        for (int64_t i = 0; i < loop->state_slots; i++)
            chunk->state[i] = loop->roles[i] & PGLC_INSPECTED ? chunk->state[i] : round->values[i];
    }
    memcpy(footprint->privates, found.privates, sizeof found.privates);
    footprint->defers_updates = found.defers_updates;
    *has_ended = found.has_ended;
    asked->misses = 1;
    return true;
}

static bool put_reads(pglc_log *log, pglc_footprint *footprint, int64_t most_bytes)
{
    const pglc_range *read = (pglc_range *)footprint->reads.start + footprint->lasting_reads;
    for (; read != (pglc_range *)footprint->reads.next; read++) {
        const uintptr_t bytes = read->end - read->first;
        if (read->kinds == 1 << PGLC_READ)
            continue;
        if (bytes > (uintptr_t)most_bytes || !pglc_may_load(footprint, read->first, (int64_t)bytes) ||
            !put(log, &(pglc_span){ read->first, read->end }, sizeof(pglc_span)) || !put(log, (const void *)read->first, (int64_t)bytes))
            return false;
        most_bytes -= (int64_t)bytes;
    }
    return true;
}

void pglc_remember(pglc_round *round, bool has_ended, int64_t cycles)
{
    pglc_footprint *footprint = &round->footprint;
    bool is_due = asked && asked->misses > 1 && (asked->misses <= PATIENT_MISSES || asked->misses % MISSES_PER_RETRY == 0);
    /* Valgrind would report the bytes between those that were read. */
    if (!is_due || footprint->notes < LEAST_NOTES || pglc_is_under_valgrind())
        return;
    answer given = { used(&key), round->chunk_count, used(&footprint->writes), .has_ended = has_ended,
                     .defers_updates = footprint->defers_updates };
    memcpy(given.privates, footprint->privates, sizeof given.privates);
    pglc_log *log = &asked->log;
    asked->is_whole = false;
    atomic_signal_fence(memory_order_seq_cst);
    log->next = log->start;
    bool fits = put(log, &given, sizeof given) && put(log, key.start, used(&key));
    for (const pglc_chunk *chunk = round->chunks; fits && chunk < round->chunks + round->chunk_count; chunk++)
        fits = put(log, &chunk->iterations, 8) && put(log, chunk->state, 8 * round->loop->state_slots);
    fits = fits && put(log, footprint->writes.start, given.write_bytes) &&
           put_reads(log, footprint, pglc_min(cycles / CYCLES_PER_BYTE, MOST_BYTES));
    atomic_signal_fence(memory_order_seq_cst);
    asked->is_whole = fits;
}

void pglc_forget_inspections(void)
{
    pglc_free_log(&key);
    for (entry *each = entries; each < entries + ENTRIES; each++) {
        each->is_whole = false;
        pglc_free_log(&each->log);
    }
}
