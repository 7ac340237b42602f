#include "history.h"
#include "system.h"
#include "team.h"

/* The plan is read and counted down without the lock. A lost update only shifts which calls are timed. */
struct pglc_bucket {
    _Atomic int32_t untimed_calls;
    _Atomic uint8_t untimed, timed;
    _Atomic bool locked;
    pglc_policy policy;
    pglc_region *region;
};

static pglc_history *_Atomic histories;

/* The arena is part of the module, so dlclose takes it away. */
void *pglc_allocate(size_t bytes)
{
    enum { ARENA_BYTES = 1 << 20, LINE_BYTES = 64 };
    static _Alignas(LINE_BYTES) unsigned char arena[ARENA_BYTES];
    static _Atomic size_t used;
    bytes = (bytes + LINE_BYTES - 1) / LINE_BYTES * LINE_BYTES;
    size_t offset = atomic_fetch_add(&used, bytes);
    return offset + bytes <= ARENA_BYTES ? arena + offset : pglc_map(bytes);
}

pglc_history *pglc_history_of(pglc_region *region)
{
    void *existing = __atomic_load_n(&region->state, __ATOMIC_ACQUIRE);
    if (existing)
        return existing;
    pglc_history *fresh = pglc_allocate(sizeof *fresh);
    if (!fresh)
        return NULL;
    fresh->region = region;
    if (!__atomic_compare_exchange_n(&region->state, &existing, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return existing;
    fresh->next = atomic_load(&histories);
    while (!atomic_compare_exchange_weak(&histories, &fresh->next, fresh))
        continue;
    return fresh;
}

pglc_history *pglc_all_histories(void) { return atomic_load(&histories); }

static void follow(pglc_bucket *bucket, pglc_plan plan)
{
    atomic_store_explicit(&bucket->untimed, plan.untimed, memory_order_relaxed);
    atomic_store_explicit(&bucket->timed, plan.timed, memory_order_relaxed);
    atomic_store_explicit(&bucket->untimed_calls, plan.untimed_calls, memory_order_relaxed);
}

static pglc_model model_of(const pglc_region *region, int64_t cycles, pglc_settings settings)
{
    return (pglc_model){
        .serial_speedup = pglc_whole(region->serial_speedup, PGLC_SPEEDUP_SHIFT),
        .threads = pglc_clamp(cycles / PGLC_CYCLES_PER_THREAD, 1, settings.threads),
        .pinned = region->flags & PGLC_REGION_PINNED,
    };
}

static pglc_bucket *bucket_of(pglc_region *region, int64_t cycles, pglc_settings settings)
{
    pglc_history *history = pglc_history_of(region);
    if (!history)
        return NULL;
    pglc_bucket *_Atomic *slot = &history->buckets[63 - __builtin_clzll((uint64_t)cycles | 1)];
    pglc_bucket *existing = atomic_load_explicit(slot, memory_order_acquire), *fresh;
    if (existing || !(fresh = pglc_allocate(sizeof *fresh)))
        return existing;
    fresh->region = region;
    follow(fresh, pglc_policy_start(&fresh->policy, model_of(region, cycles, settings)));
    return atomic_compare_exchange_strong(slot, &existing, fresh) ? fresh : existing;
}

pglc_decision pglc_decide(pglc_region *region, int64_t cycles, pglc_settings settings)
{
    pglc_bucket *bucket = bucket_of(region, cycles, settings);
    if (!bucket)
        return (pglc_decision){ pglc_model_choice(model_of(region, cycles, settings)), NULL, false };
    int32_t untimed_calls = atomic_load_explicit(&bucket->untimed_calls, memory_order_relaxed);
    if (untimed_calls <= 0)
        return (pglc_decision){ atomic_load_explicit(&bucket->timed, memory_order_relaxed), bucket, true };
    atomic_store_explicit(&bucket->untimed_calls, untimed_calls - 1, memory_order_relaxed);
    return (pglc_decision){ atomic_load_explicit(&bucket->untimed, memory_order_relaxed), bucket, false };
}

void pglc_report(pglc_bucket *bucket, pglc_sample sample, bool guard_failed)
{
    if (atomic_exchange_explicit(&bucket->locked, true, memory_order_acquire))
        return;
    follow(bucket, (guard_failed ? pglc_policy_guard_failed : pglc_policy_ran)(&bucket->policy, sample));
    /* A coarse loop around the region would otherwise take over before its threads have had their trial. */
    if (!guard_failed && pglc_policy_expects_threads(&bucket->policy, sample.ns))
        atomic_fetch_add_explicit(&pglc_team_ns, sample.ns * bucket->policy.model.threads, memory_order_relaxed);
    int64_t *settled = &bucket->region->settled_cycles;
    if (sample.cycles >= __atomic_load_n(settled, __ATOMIC_RELAXED) && pglc_policy_is_settled(&bucket->policy, sample.cycles))
        __atomic_store_n(settled, INT64_C(2) << (63 - __builtin_clzll((uint64_t)sample.cycles | 1)), __ATOMIC_RELAXED);
    atomic_store_explicit(&bucket->locked, false, memory_order_release);
}

void pglc_resume_timing(pglc_bucket *bucket)
{
    atomic_store_explicit(&bucket->untimed_calls, 0, memory_order_relaxed);
}
