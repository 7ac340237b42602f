/* pglc_parallel. The range is cut into units, and each worker owns a contiguous share of them, the same
 * one in every sweep. It claims chunks from the front of its share, then from the backs of the others. */
#include "team.h"

enum {
    CYCLES_PER_UNIT = 1 << 13,
    LEAST_UNITS_PER_SHARE = 2,
    MOST_UNITS_PER_SHARE = 64,
    /* A long job is claimed in smaller fractions, in case most of its work lies in one place. */
    LONG_SHARE_CYCLES = 1 << 21,
    LONG_JOB_CHUNK_UNITS = 4,
    /* Long units start on a multiple of this, which keeps vectors whole and cache lines private. */
    UNIT_ALIGNMENT = 64,
};

typedef struct sweep {
    pglc_range_task task;
    void *context;
    pglc_team team;
    int64_t count, unit_length, most_chunk_units;
    bool sets_errno;
} sweep;

static uint64_t pack_units(int64_t front, int64_t back) { return (uint64_t)front << 32 | (uint64_t)back; }

static void drain_share(const sweep *job, int64_t owner, int64_t worker)
{
    _Atomic uint64_t *unclaimed = &pglc_member_of(job->team.lanes, owner)->unclaimed;
    while (worker == 0 || !atomic_load_explicit(job->team.dismissed, memory_order_relaxed)) {
        uint64_t seen = atomic_load_explicit(unclaimed, memory_order_relaxed);
        int64_t front = (int64_t)(seen >> 32), back = (uint32_t)seen;
        if (front == back)
            return;
        int64_t units = pglc_min(pglc_ceil_div(back - front, 4), job->most_chunk_units);
        int64_t first = owner == worker ? front : back - units;
        uint64_t left = owner == worker ? pack_units(front + units, back) : pack_units(front, first);
        if (!atomic_compare_exchange_weak_explicit(unclaimed, &seen, left, memory_order_relaxed, memory_order_relaxed))
            continue;
        uint64_t end = (uint64_t)(first + units) * (uint64_t)job->unit_length;
        pglc_hand_over(job->sets_errno);
        job->task(job->context, first * job->unit_length, end < (uint64_t)job->count ? (int64_t)end : job->count, worker);
    }
}

static void work(void *argument, int64_t worker)
{
    /* A copy, since the original shares cache lines with the caller's stack. */
    const sweep job = *(const sweep *)argument;
    for (int64_t i = 0; i < job.team.size; i++)
        drain_share(&job, (worker + i) % job.team.size, worker);
}

static void share_out(sweep *job, int64_t cycles)
{
    int64_t size = job->team.size, share_cycles = cycles / size;
    int64_t units_per_share = pglc_clamp(share_cycles / CYCLES_PER_UNIT, LEAST_UNITS_PER_SHARE, MOST_UNITS_PER_SHARE);
    job->unit_length = pglc_ceil_div(job->count, size * units_per_share);
    if (job->unit_length >= 4 * UNIT_ALIGNMENT)
        job->unit_length = pglc_ceil_div(job->unit_length, UNIT_ALIGNMENT) * UNIT_ALIGNMENT;
    job->most_chunk_units = share_cycles >= LONG_SHARE_CYCLES ? LONG_JOB_CHUNK_UNITS : MOST_UNITS_PER_SHARE;
    int64_t units = pglc_ceil_div(job->count, job->unit_length);
    for (int64_t worker = 0; worker < size; worker++) {
        uint64_t share = pack_units(pglc_ceil_div(units * worker, size), pglc_ceil_div(units * (worker + 1), size));
        atomic_store_explicit(&pglc_member_of(job->team.lanes, worker)->unclaimed, share, memory_order_relaxed);
    }
}

void pglc_parallel(pglc_call *call, pglc_range_task task, void *context, int64_t count, double cycles)
{
    int64_t whole_cycles = pglc_whole(cycles, 0);
    sweep job = { .task = task, .context = context, .count = count, .sets_errno = pglc_state_of(call)->sets_errno };
    job.team = pglc_hire_team(call, count, whole_cycles);
    if (job.team.size > 1) {
        share_out(&job, whole_cycles);
        pglc_run_team(call, job.team, work, &job);
    } else if (count > 0) {
        pglc_hand_over(job.sets_errno);
        task(context, 0, count, 0);
    }
    pglc_hand_over(job.sets_errno);
}
