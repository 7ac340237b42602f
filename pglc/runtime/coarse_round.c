#include "coarse_round.h"
#include "coarse_draws.h"
#include "coarse_input.h"
#include "coarse_memo.h"
#include "system.h"
#include "team.h"

#include <stdio.h>

enum { TAG_SHIFT = 56, CYCLES_PER_LOG_BYTE = 32, MOST_OWN_BYTES = 1 << 26 };

static int64_t padded(int64_t bytes) { return (bytes + 7) & -8; }

int32_t pglc_save(pglc_chunk *chunk, const void *address, int64_t bytes)
{
    pglc_log *log = &chunk->undo;
    int64_t size = padded(bytes) + 16;
    if (bytes < 0 || size < 0 || (log->limit - log->next < size && !pglc_grow(log, size)))
        return 0;
    memcpy(log->next, address, (size_t)bytes); /* which may fault, so the entry is not yet in the log */
    memcpy(log->next + size - 16, (uintptr_t[]){ (uintptr_t)bytes, (uintptr_t)address }, 16);
    atomic_signal_fence(memory_order_seq_cst);
    log->next += size;
    return 1;
}

/* A store that faulted has an entry too, so only what differs is written. */
static void undo(const pglc_chunk *chunk)
{
    for (const uintptr_t *top = (uintptr_t *)chunk->undo.next; top != (uintptr_t *)chunk->undo.start;) {
        uintptr_t tagged = *--top, bytes = tagged >> TAG_SHIFT ? tagged >> TAG_SHIFT : *--top;
        char *address = (char *)(tagged << (64 - TAG_SHIFT) >> (64 - TAG_SHIFT));
        top -= padded((int64_t)bytes) / 8;
        for (uintptr_t i = 0; i < bytes; i++)
            if (address[i] != ((const char *)top)[i])
                address[i] = ((const char *)top)[i];
    }
}

pglc_span pglc_find_window(pglc_chunk *chunk, uintptr_t address, int64_t bytes)
{
    uintptr_t end = address + (uintptr_t)bytes;
    if (end < address)
        return (pglc_span){ 0, 0 };
    pglc_span span = pglc_readable_span(&chunk->round->footprint, chunk->number, address, end);
    if (!span.end)
        atomic_store_explicit(&chunk->round->has_met_write, true, memory_order_relaxed);
    return span;
}

void *pglc_in_private(pglc_private *array, uintptr_t address, int64_t bytes, int32_t writes)
{
    uintptr_t offset = address - array->first, size = (uintptr_t)array->bytes;
    if (!bytes)
        return array;
    if (offset >= size || (uintptr_t)bytes > size - offset)
        return NULL;
    if (writes)
        memset(array->copy + size + offset, 0xff, (size_t)bytes);
    return writes || !memchr(array->copy + size + offset, 0, (size_t)bytes) ? array->copy + offset : NULL;
}

/* Whether a chunk's own memory is needed after it has run. If not, each thread uses that of one chunk for all. */
static bool keeps_copies(const pglc_round *round)
{
    return !round->is_trusted && round->own_bytes > ((round->loop->local_bytes + 63) & -64);
}

/* A copy lies within its cache line as the array does, so that it is as well aligned. */
static bool reserve_own_memory(pglc_round *round, int64_t threads)
{
    const pglc_span *spans = round->footprint.privates;
    round->own_bytes = (round->loop->local_bytes + 63) & -64;
    for (int i = 0; i < PGLC_MOST_PRIVATES; i++) {
        if (spans[i].end - spans[i].first > MOST_OWN_BYTES)
            return false;
        round->private_starts[i] = round->own_bytes + (int64_t)(spans[i].first % 64);
        round->own_bytes = (round->private_starts[i] + 2 * (int64_t)(spans[i].end - spans[i].first) + 63) & -64;
    }
    for (int64_t i = 0; round->own_bytes && i < (keeps_copies(round) ? round->chunk_count : threads); i++) {
        round->chunks[i].copies.next = round->chunks[i].copies.start;
        if (!pglc_append(&round->chunks[i].copies, round->own_bytes))
            return false;
    }
    return true;
}

static void give_own_memory(const pglc_round *round, pglc_chunk *chunk, int64_t worker)
{
    chunk->locals = round->chunks[keeps_copies(round) ? chunk->number : worker].copies.start;
    chunk->is_trusted = round->is_trusted;
    for (int i = 0; i < PGLC_MOST_PRIVATES; i++) {
        pglc_span span = round->footprint.privates[i];
        bool uses_original = round->is_trusted && chunk->number == round->chunk_count - 1;
        char *copy = uses_original || !span.end ? (char *)span.first : chunk->locals + round->private_starts[i];
        chunk->privates[i] = (pglc_private){ span.first, (int64_t)(span.end - span.first), copy };
        if (span.end && !round->is_trusted)
            memset(copy + chunk->privates[i].bytes, 0, (size_t)chunk->privates[i].bytes);
    }
}

void pglc_close_windows(pglc_chunk *chunk, int64_t bytes) { memset(chunk->locals, 0, (size_t)bytes); }
void pglc_abandon(pglc_chunk *chunk) { pglc_stop_attempt(&chunk->attempt); }
void pglc_write_word(uint64_t word, size_t size, size_t count, void *stream) { fwrite(&word, size, count, stream); }

static bool execute(void *argument)
{
    pglc_chunk *chunk = argument;
    const pglc_round *round = chunk->round;
    return round->loop->execute[round->footprint.defers_updates](round->values, chunk);
}

static void run_chunk(pglc_round *round, pglc_chunk *chunk, int64_t worker)
{
    if (atomic_load_explicit(&chunk->is_cancelled, memory_order_relaxed))
        return;
    errno = 0;
    give_own_memory(round, chunk, worker);
    bool has_succeeded = pglc_survives(&chunk->attempt, execute, chunk);
    chunk->error = errno;
    atomic_store_explicit(&chunk->has_succeeded, has_succeeded, memory_order_release);
    for (int64_t later = chunk->number + 1; !has_succeeded && later < round->chunk_count; later++)
        atomic_store_explicit(&round->chunks[later].is_cancelled, true, memory_order_relaxed);
}

static void commit_private(const pglc_private *array)
{
    const char *written = array->copy + array->bytes;
    for (int64_t at = 0; at < array->bytes;) {
        const char *first = memchr(written + at, 0xff, (size_t)(array->bytes - at));
        if (!first)
            return;
        const char *end = memchr(first, 0, (size_t)(written + array->bytes - first));
        at = end ? end - written : array->bytes;
        memcpy((char *)array->first + (first - written), first - array->bytes, (size_t)(written + at - first));
    }
}

/* On the caller's thread, since the events may write to its streams. Later chunks may still be running. */
static void commit_finished_chunks(pglc_round *round)
{
    for (; round->committed < round->chunk_count; round->committed++) {
        pglc_chunk *chunk = &round->chunks[round->committed];
        if (!atomic_load_explicit(&chunk->has_succeeded, memory_order_acquire))
            return;
        for (int i = 0; keeps_copies(round) && i < PGLC_MOST_PRIVATES; i++)
            commit_private(&chunk->privates[i]);
        errno = (int)round->error;
        round->loop->commit(round->values, chunk);
        round->error = chunk->error ? chunk->error : errno;
    }
}

/* Chunks that wait for one another are claimed in order. Otherwise each thread keeps to its own memory. */
static void run_chunks(void *argument, int64_t begin, int64_t end, int64_t worker)
{
    pglc_round *round = argument;
    for (int64_t i = begin; i < end; i++) {
        run_chunk(round, &round->chunks[round->is_in_order ? atomic_fetch_add(&round->claimed, 1) : i], worker);
        if (round->is_in_order && worker == 0)
            commit_finished_chunks(round);
    }
}

static int64_t inspect(pglc_round *round, int64_t *state, int64_t iterations, int64_t detail)
{
    static const int64_t slack_bytes[] = { INT64_C(1) << 60, 64, 0 };
    return round->loop->inspect(round->values, &round->footprint, state, iterations, slack_bytes[detail],
                                detail == PGLC_FINEST_INSPECTION);
}

int64_t pglc_measure_iteration(pglc_round *round)
{
    int64_t state[PGLC_MOST_STATE];
    memcpy(state, round->values, 8 * (size_t)round->loop->state_slots);
    pglc_start_footprint(&round->footprint);
    return !(round->loop->flags & PGLC_LOOP_USES_TABLES) && inspect(round, state, 1, 1) > 0 ? round->footprint.bytes : 0;
}

/* Returns false if the inspector cannot tell what they touch. */
static bool cut_into_chunks(pglc_round *round, int64_t iterations, int64_t chunks, int64_t detail, pglc_result *result)
{
    const size_t state_bytes = 8 * (size_t)round->loop->state_slots;
    int64_t state[PGLC_MOST_STATE];
    memcpy(state, round->values, state_bytes);
    pglc_start_footprint(&round->footprint);
    const int64_t *drawn = pglc_slot_of(&round->footprint, &pglc_drawn);
    if (round->loop->flags & PGLC_LOOP_DRAWS && !(drawn && pglc_start_draws()))
        return false;
    if (round->loop->flags & PGLC_LOOP_READS_INPUT && !(pglc_slot_of(&round->footprint, &pglc_input_read) && pglc_start_input()))
        return false;
    for (round->chunk_count = 0; round->chunk_count < chunks && !result->has_ended;) {
        pglc_chunk *chunk = &round->chunks[round->footprint.chunk = round->chunk_count];
        int64_t wanted = iterations / chunks + (round->chunk_count < iterations % chunks);
        memcpy(chunk->state, state, state_bytes);
        chunk->iterations = inspect(round, state, wanted, detail);
        if (chunk->iterations < 0)
            return false;
        result->has_ended = chunk->iterations < wanted;
        round->chunk_count += chunk->iterations > 0;
    }
    pglc_seal_input();
    return !drawn || pglc_seal_draws(state[drawn - round->values]);
}

static void start_chunks(pglc_round *round)
{
    for (int64_t i = 0; i < round->chunk_count; i++) {
        pglc_chunk *chunk = &round->chunks[i];
        chunk->round = round;
        chunk->number = i;
        chunk->finished = 0;
        atomic_store_explicit(&chunk->is_cancelled, false, memory_order_relaxed);
        atomic_store_explicit(&chunk->has_succeeded, false, memory_order_relaxed);
        chunk->undo.next = chunk->undo.start;
        chunk->events.next = chunk->events.start;
    }
}

static pglc_result run_chunked(pglc_round *round, int64_t iterations, int64_t chunks, int64_t cycles, int64_t detail)
{
    const pglc_loop *loop = round->loop;
    const bool may_stop = loop->flags & PGLC_LOOP_MAY_STOP;
    pglc_result result = { 0 };
    if (!round->chunks && !(round->chunks = pglc_map(PGLC_MOST_CHUNKS * sizeof(pglc_chunk))))
        return result;
    pglc_limit_logs(cycles / (chunks * CYCLES_PER_LOG_BYTE));
    if (!pglc_recall(round, (pglc_question){ loop, iterations, chunks, detail }, &result.has_ended)) {
        if (!cut_into_chunks(round, iterations, chunks, detail, &result))
            return (pglc_result){ 0 };
        if (!pglc_chunks_are_independent(&round->footprint) || !loop->execute[round->footprint.defers_updates])
            return (pglc_result){ .has_conflict = true };
        pglc_remember(round, result.has_ended, cycles);
    }
    start_chunks(round);
    bool is_forced = pglc_state_of(round->call)->settings.device == PGLC_DEVICE_CPU;
    if (pglc_hire_team(round->call, round->chunk_count, cycles).size < 2 && !is_forced)
        return (pglc_result){ .has_ended = result.has_ended && round->chunk_count < 2 };
    if (!reserve_own_memory(round, pglc_min(round->call->threads, round->chunk_count)))
        return (pglc_result){ 0 };
    if (may_stop && !pglc_catch_faults(&round->chunks->attempt, sizeof(pglc_chunk), PGLC_MOST_CHUNKS))
        return (pglc_result){ 0 };
    round->is_in_order = loop->flags & (PGLC_LOOP_LOGS_EVENTS | PGLC_LOOP_MAY_STOP) || round->footprint.defers_updates;
    round->committed = 0;
    atomic_store_explicit(&round->claimed, 0, memory_order_relaxed);
    atomic_store_explicit(&round->has_met_write, false, memory_order_relaxed);

    pglc_parallel(round->call, run_chunks, round, round->chunk_count, (double)cycles);

    commit_finished_chunks(round);
    for (int64_t i = 0; i < round->chunk_count; i++) {
        const pglc_chunk *chunk = &round->chunks[i];
        result.log_bytes += (chunk->undo.next - chunk->undo.start) + (chunk->events.next - chunk->events.start);
        if (i < round->committed)
            result.committed += chunk->iterations;
        else
            undo(chunk);
    }
    result.own_bytes = keeps_copies(round) ? round->own_bytes : 0;
    round->is_trusted |= loop->flags & PGLC_LOOP_STEADY_SCRATCH && round->committed;
    int64_t drawn_before = pglc_drawn;
    pglc_store_cells(&round->footprint);
    if (pglc_drawn != drawn_before) {
        pglc_commit_draws();
        result.log_bytes += (pglc_drawn - drawn_before) * 4;
    }
    if (round->committed < round->chunk_count) {
        result.stopping = round->chunks[round->committed].finished + 1;
        result.has_conflict = atomic_load(&round->has_met_write);
        result.has_ended = false;
    }
    return result;
}

static pglc_result run_round(pglc_round *round, int64_t iterations, int64_t chunks, int64_t cycles, int64_t detail)
{
    pglc_result result = run_chunked(round, iterations, chunks, cycles, detail);
    pglc_wind_back();
    return result;
}

pglc_result pglc_run_round(pglc_round *round, int64_t iterations, int64_t chunks, int64_t cycles, int64_t detail)
{
    int64_t checked = pglc_min(round->call->threads, chunks);
    if (!(round->loop->flags & PGLC_LOOP_STEADY_SCRATCH) || round->is_trusted || iterations < 2 * checked)
        return run_round(round, iterations, chunks, cycles, detail);
    pglc_result first = run_round(round, checked, checked, cycles, detail);
    if (first.committed < checked)
        return first;
    pglc_result rest = run_round(round, iterations - checked, pglc_min(chunks, iterations - checked), cycles, detail);
    rest.committed += checked;
    return rest;
}

void pglc_free_round(pglc_round *round)
{
    pglc_free_footprint(&round->footprint);
    pglc_free_draws();
    pglc_free_input();
    pglc_forget_inspections();
    for (int i = 0; round->chunks && i < PGLC_MOST_CHUNKS && round->chunks[i].round; i++) {
        pglc_free_log(&round->chunks[i].undo);
        pglc_free_log(&round->chunks[i].events);
        pglc_free_log(&round->chunks[i].copies);
    }
    if (round->chunks)
        pglc_unmap(round->chunks, PGLC_MOST_CHUNKS * sizeof(pglc_chunk));
    round->chunks = NULL;
}
