/* A region that has a CGRA version is offered to the array first, and to the other devices if it declines. */
#include "call.h"
#include "cgra_config.h"
#include "float_state.h"
#include "history.h"
#include "scratch.h"
#include "stats.h"

/* Laid out by pglc/backends/cgra/host.py. The version's frame is the session and then the region's own. */
typedef struct pglc_cgra_region {
    pglc_region *region;
    pglc_version version;
    const cgra_config *const *configs;
    int64_t kernels, slots, clock_mhz;
    int64_t always;  /* --target=cgra */
    double speedup; /* modelled, over the original loop, in simulated time */
} pglc_cgra_region;

/* As for an Offer in pglc/backends/target.py. */
enum answer { DECLINED, RAN, NEEDS_ORIGINAL };

PGLC_HIDDEN int32_t pglc_cgra_enter(const pglc_cgra_region *cgra, void *frame, pglc_call *call);

static bool is_chosen(const pglc_cgra_region *cgra, void *frame, pglc_settings settings)
{
    if (cgra->configs[0]->version != CGRA_VERSION || pglc_floats_need_original(cgra->region) || pglc_flags_are_read())
        return false;
    if (settings.device != PGLC_DEVICE_ANY)
        return settings.device == PGLC_DEVICE_CGRA;
    if (cgra->always)
        return true;
    const uint32_t flags = pglc_float_flags();
    const int64_t cycles = pglc_whole(cgra->region->cycles(frame), 0);
    pglc_set_float_flags(flags);
    /* Where the versions may round differently, the number of threads must have no say. */
    const int64_t most = cgra->region->flags & PGLC_REGION_PINNED ? 1 : settings.threads;
    const int64_t threads = pglc_clamp(cycles / PGLC_CYCLES_PER_THREAD, 1, most);
    return cycles >= PGLC_MINIMUM_CYCLES &&
           pglc_whole(cgra->speedup, PGLC_SPEEDUP_SHIFT) > threads * pglc_whole(cgra->region->serial_speedup, PGLC_SPEEDUP_SHIFT);
}

static void count_call(const pglc_cgra_region *cgra, const pglc_cgra_session *s)
{
    const int64_t cycles = s->setup_cycles + s->steady_cycles + s->drain_cycles + s->transfer_cycles + s->stall_cycles;
    pglc_history *history = pglc_history_of(cgra->region);
    pglc_count_call(cgra->region, PGLC_DEVICE_CGRA, cycles * 1000 / cgra->clock_mhz, 1);
    if (history)
        atomic_fetch_add(&history->tallies[PGLC_DEVICE_CGRA].cycles, cycles);
}

int32_t pglc_cgra_watch(pglc_cgra_session *session)
{
    session->undo->is_on = true;
    return false;
}

int32_t pglc_cgra_will_store(pglc_cgra_session *session, const void *address, int64_t bytes)
{
    return !pglc_cgra_keep(session->undo, address, bytes);
}

static enum answer run_version(const pglc_cgra_region *cgra, void *frame, pglc_call *call, bool counts)
{
    int64_t bytes = 0;
    for (int64_t kernel = 0; kernel < cgra->kernels; kernel++)
        bytes = pglc_max(bytes, pglc_cgra_bytes(cgra->configs[kernel]));
    cgra_undo undo = { 0 };
    pglc_cgra_session session = { .configs = cgra->configs, .memory = pglc_take_scratch(bytes + 8 * (cgra->slots + 1)), .undo = &undo };
    if (!session.memory)
        return DECLINED;
    void **own_frame = (void **)((char *)session.memory + bytes);
    own_frame[0] = &session;
    memcpy(own_frame + 1, frame, 8 * (size_t)cgra->slots);
    const uint32_t flags = pglc_float_flags();
    call->threads = 1;
    const bool ran = cgra->version(own_frame, call) && !undo.has_failed;
    pglc_cgra_end_undo(&undo);
    if (ran)
        memcpy(frame, own_frame + 1, 8 * (size_t)cgra->slots);
    else
        pglc_set_float_flags(flags);
    pglc_return_scratch(session.memory);
    if (ran && counts)
        count_call(cgra, &session);
    return ran ? RAN : undo.has_failed ? NEEDS_ORIGINAL : DECLINED;
}

int32_t pglc_cgra_enter(const pglc_cgra_region *cgra, void *frame, pglc_call *call)
{
    const pglc_settings settings = pglc_get_settings();
    return is_chosen(cgra, frame, settings) ? run_version(cgra, frame, call, settings.stats) : DECLINED;
}
