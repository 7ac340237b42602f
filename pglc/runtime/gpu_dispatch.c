/* pglc_gpu_enter: runs a call on the GPU if that pays, and otherwise hands it to pglc_enter.
 *
 * Unlike the rest of the runtime this computes in floating point and calls drivers that allocate. So it saves
 * the floating-point state, and keeps away from the drivers in what may be a signal handler. */
#include "float_state.h"
#include "gpu_choice.h"
#include "gpu_device.h"
#include "gpu_isolation.h"
#include "gpu_session.h"
#include "start_thread.h"
#include "stats.h"
#include "system.h"

#include <errno.h>
#include <signal.h>

/* No smaller call can repay a launch and two copies. */
enum { LEAST_CYCLES = 1 << 18, MOST_KEPT_BYTES = 1 << 30 };

typedef struct offload_state {
    bool is_loaded, is_unloadable;
    int size_class; /* of the calls that `needed` is for */
    pglc_contest contests[PGLC_WHOLE_BITS];
    pglc_range needed[PGLC_MOST_BUFFERS];
    void *kernels[];
} offload_state;

typedef struct request {
    pglc_region *region;
    pglc_offload *offload;
    void *frame;
    pglc_gpu_call *call;
    pglc_settings settings;
    bool is_forced, cpu_part_is_done, needs_original;
    int64_t gpu_shares;
} request;

static _Atomic bool is_unusable;

static void explain(const request *it, pglc_failure why)
{
    static _Atomic bool has_explained;
    if (it->is_forced && why && !atomic_exchange(&has_explained, true))
        pglc_warn("PGLC_DEVICE=%s is not used for the loop in %.80s on line %lld: %s; running on the CPU",
                  pglc_device_names[it->settings.device], it->region->function, (long long)it->region->line, why);
}

/* A device rounds to nearest and keeps denormals. Under -ffast-math, the host may flush them. */
static bool has_device_modes(uint32_t modes, bool may_flush)
{
#if defined(__x86_64__)
    const uint32_t flushing = 0x8040;
#else
    const uint32_t flushing = 3 << 24;
#endif
    return !(modes & PGLC_ROUNDING_BITS) && (may_flush || !(modes & flushing));
}

/* The threads that a driver starts must not take the program's signals. */
static pglc_failure start_quietly(const request *it)
{
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
    sigset_t blocked, callers;
    sigfillset(&blocked);
    for (size_t at = 0; at < sizeof faults / sizeof *faults; at++)
        sigdelset(&blocked, faults[at]);
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    pglc_failure failure = pglc_start_gpu(it->is_forced ? it->settings.device : PGLC_DEVICE_ANY);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return failure;
}

static bool breaks(const request *it, pglc_failure failure)
{
    explain(it, failure);
    if (failure)
        is_unusable = true;
    return failure;
}

static void set_shares(const request *it, int64_t first, int64_t last)
{
    if (it->offload->part)
        memcpy((int64_t *)it->frame + it->offload->share_slot, (int64_t[]){ first, last }, 2 * sizeof first);
}

static void run_part_on_cpu(const request *it, int64_t first, int64_t last)
{
    set_shares(it, first, last);
    if (pglc_enter(it->offload->part, it->frame, &it->call->cpu) != PGLC_DONE)
        it->offload->plain_part->cpu[PGLC_ISA_PLAIN](it->frame, &it->call->cpu);
    set_shares(it, 0, it->gpu_shares);
}

static void take_the_rest(void *context)
{
    request *it = context;
    if (it->gpu_shares < PGLC_SHARES && !it->cpu_part_is_done)
        run_part_on_cpu(it, it->gpu_shares, PGLC_SHARES), it->cpu_part_is_done = true;
}

/* Returns whether the call is done, and sets `ns` to its time without the setting up. */
static bool run_on(pglc_gpu *gpu, request *it, offload_state *state, int64_t *ns)
{
    if (breaks(it, start_quietly(it)) || breaks(it, gpu->driver->enter()))
        return false;
    enum pglc_ending ending = PGLC_GPU_GAVE_UP;
    pglc_failure why = state->is_loaded ? NULL : gpu->driver->load(it->offload, state->kernels);
    state->is_loaded = !why;
    state->is_unloadable = why;
    int64_t started_ns = pglc_now_ns();
    const pglc_job job = { gpu->driver, it->offload, state->kernels, state->needed, it->frame, take_the_rest, it };
    set_shares(it, 0, it->gpu_shares);
    if (state->is_loaded)
        ending = pglc_gpu_run(&job, &why);
    *ns = pglc_now_ns() - started_ns;
    it->needs_original = ending == PGLC_GPU_UNDEFINED;
    if (ending == PGLC_GPU_BROKEN)
        breaks(it, why);
    explain(it, why);
    /* Once a call is done, a failure only concerns the later ones. */
    breaks(it, pglc_gpu_trim(gpu->driver, why ? 0 : MOST_KEPT_BYTES));
    breaks(it, gpu->driver->leave());
    return ending == PGLC_GPU_DONE;
}

/* A region's first call starts the driver if need be, and has it compile. */
static bool run_first(pglc_gpu *gpu, request *it, offload_state *state, int64_t *ns)
{
    if (!gpu->driver && !it->is_forced && pglc_program_may_start_driver())
        return false;
    if (!gpu->driver && breaks(it, pglc_name_clash()))
        return false;
    if (!pglc_has_stack_for_driver()) {
        explain(it, "this thread's stack is too small for the driver");
        return false;
    }
    pglc_save_program_state();
    bool is_done = run_on(gpu, it, state, ns);
    pglc_restore_program_state();
    return is_done;
}

/* Where the flags let the devices' results differ, the choice must be the same in every run on this machine. */
static bool is_pinned(const request *it)
{
    int32_t flags = it->offload->flags;
    return flags & PGLC_APPROXIMATES || (flags & PGLC_APPROXIMATES_ON_OPENCL && pglc_likely_gpu() != PGLC_DEVICE_CUDA) ||
           (it->region->flags & PGLC_REGION_PINNED && !(flags & PGLC_FROM_OPENCL));
}

static enum pglc_side choose(const pglc_gpu *gpu, request *it, offload_state *state, int64_t cycles, double seconds[2])
{
    static double regret_seconds;
    const pglc_gpu *known = is_pinned(it) ? pglc_gpu_before_start() : gpu;
    int64_t threads = pglc_clamp(cycles / PGLC_CYCLES_PER_THREAD, 1, is_pinned(it) ? it->settings.cpus : it->settings.threads);
    double speedup = (it->region->serial_speedup > 1 ? it->region->serial_speedup : 1) * (double)threads;
    seconds[PGLC_ON_CPU] = (double)cycles / speedup / known->cpu_cycles_per_s;
    seconds[PGLC_ON_GPU] = it->offload->seconds(it->frame, &known->rates);
    pglc_contest *contest = &state->contests[state->size_class];
    if (it->offload->flags & PGLC_HAS_CROSSOVERS) {
        const pglc_crossovers *table = it->offload->crossovers;
        double own[2] = { seconds[PGLC_ON_CPU], seconds[PGLC_ON_GPU] };
        if (table->cpu_cycles_per_s) {
            own[PGLC_ON_CPU] = (double)cycles / speedup / table->cpu_cycles_per_s;
            own[PGLC_ON_GPU] = it->offload->seconds(it->frame, &table->rates);
        }
        pglc_guess(contest, table, (double)cycles, seconds, own);
    }
    if (is_pinned(it))
        return pglc_guessed_side(contest, seconds, known->start_seconds + known->build_seconds);
    double setup_seconds = (gpu->driver ? 0 : gpu->start_seconds) + (state->is_loaded ? 0 : gpu->build_seconds);
    if (it->offload->part) {
        pglc_gpu_rates without_copies = gpu->rates;
        without_copies.link_bytes_per_s = 1e30;
        double fraction = pglc_gpu_fraction(contest, seconds, it->offload->seconds(it->frame, &without_copies));
        it->gpu_shares = pglc_clamp((int64_t)(fraction * PGLC_SHARES), 1, PGLC_SHARES);
        if (it->gpu_shares < PGLC_SHARES)
            return pglc_choose_sharing(contest, seconds, fraction, setup_seconds, &regret_seconds);
    }
    return pglc_choose_side(contest, seconds, setup_seconds, &regret_seconds);
}

static bool consider(pglc_gpu *gpu, request *it, int64_t cycles)
{
    pglc_offload *offload = it->offload;
    if (!offload->state)
        offload->state = pglc_map(sizeof(offload_state) + (size_t)offload->kernels * sizeof(void *));
    offload_state *state = offload->state;
    if (!state || state->is_unloadable)
        return false;
    int size_class = 63 - __builtin_clzll((uint64_t)cycles | 1);
    if (size_class != state->size_class)
        memset(state->needed, 0, sizeof state->needed);
    state->size_class = size_class;
    pglc_contest *contest = &state->contests[size_class];
    double seconds[2];
    set_shares(it, 0, PGLC_SHARES);
    if (!it->is_forced && choose(gpu, it, state, cycles, seconds) == PGLC_ON_CPU) {
        it->call->contest = contest;
        it->call->modelled_seconds = seconds[PGLC_ON_CPU];
        return false;
    }
    if (pglc_may_be_in_signal_handler()) {
        explain(it, "it may be in a signal handler");
        return false;
    }
    if (breaks(it, pglc_is_exiting() ? "the program is exiting" : NULL))
        return false;
    int cancellation;
    int64_t ns = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    bool is_done = (state->is_loaded ? run_on : run_first)(gpu, it, state, &ns);
    pthread_setcancelstate(cancellation, &cancellation);
    if (!is_done)
        pglc_gpu_failed(contest);
    else if (it->gpu_shares < PGLC_SHARES)
        pglc_shared_call_ran(contest, seconds, 1e-9 * (double)ns);
    else if (!it->is_forced) /* the device's own rates may only just have become known */
        pglc_side_ran(contest, PGLC_ON_GPU, offload->seconds(it->frame, &gpu->rates), 1e-9 * (double)ns);
    if (is_done && it->settings.stats)
        pglc_count_call(it->region, gpu->kind, ns, 1);
    if (!is_done && it->cpu_part_is_done)
        run_part_on_cpu(it, 0, it->gpu_shares);
    return is_done || it->cpu_part_is_done;
}

/* It is not inlined, so that no arithmetic moves out from between the saving and the restoring of the flags. */
static __attribute__((noinline)) bool offer(request *it)
{
    int64_t cycles = pglc_whole(it->region->cycles(it->frame), 0);
    if (cycles < LEAST_CYCLES && !it->is_forced)
        return false;
    pglc_gpu *gpu = pglc_take_gpu((it->is_forced || is_pinned(it)) && !pglc_may_be_in_signal_handler());
    if (!gpu) {
        explain(it, "the device is in use");
        return false;
    }
    bool is_done = !is_unusable && consider(gpu, it, cycles);
    pglc_return_gpu();
    return is_done;
}

static __attribute__((noinline)) void learn(const pglc_gpu_call *call)
{
    double seconds = 1e-9 * (double)(pglc_now_ns() - call->started_ns);
    if (pglc_take_gpu(false)) {
        pglc_side_ran(call->contest, PGLC_ON_CPU, call->modelled_seconds, seconds);
        pglc_return_gpu();
    }
}

static void note_cpu_time(const pglc_gpu_call *call)
{
    if (call->contest && !pglc_float_traps(pglc_float_modes())) {
        uint32_t flags = pglc_float_flags();
        learn(call);
        pglc_set_float_flags(flags);
    }
}

int32_t pglc_gpu_enter(pglc_region *region, void *frame, pglc_gpu_call *call, pglc_offload *offload)
{
    pglc_settings settings = pglc_get_settings();
    bool is_forced = settings.device == PGLC_DEVICE_CUDA || settings.device == PGLC_DEVICE_OPENCL;
    call->contest = NULL;
    if (!is_unusable && settings.device == PGLC_DEVICE_ANY && pglc_likely_gpu() == PGLC_DEVICE_CPU)
        is_unusable = true;
    if (!is_unusable && offload->abi_version == PGLC_GPU_ABI_VERSION && (is_forced || settings.device == PGLC_DEVICE_ANY)) {
        request it = { region, offload, frame, call, settings, is_forced, false, false, PGLC_SHARES };
        uint32_t modes = pglc_float_modes(), flags = pglc_float_flags() | pglc_long_double_flags();
        int saved_errno = errno;
        bool is_done = false;
        if (!pglc_floats_need_original(region) &&
            has_device_modes(modes, region->flags & PGLC_REGION_PINNED && is_pinned(&it))) {
            is_done = offer(&it);
            pglc_adopt_float_state(modes, flags);
        } else {
            explain(&it, "the program has changed the floating-point modes, or reads the flags");
        }
        errno = saved_errno;
        if (is_done)
            return PGLC_DONE;
        if (it.needs_original)
            return PGLC_RUN_ORIGINAL;
    }
    if (call->contest)
        call->started_ns = pglc_now_ns();
    call->cpu_outcome = region->cpu[PGLC_ISA_PLAIN] ? pglc_enter(region, frame, &call->cpu) : PGLC_RUN_ORIGINAL;
    if (call->cpu_outcome == PGLC_DONE)
        note_cpu_time(call);
    return call->cpu_outcome == PGLC_RUN_ORIGINAL && call->contest ? PGLC_RUN_ORIGINAL_TIMED : (int32_t)call->cpu_outcome;
}

void pglc_gpu_leave(pglc_region *region, pglc_gpu_call *call)
{
    if (call->cpu_outcome == PGLC_RUN_ORIGINAL_TIMED)
        pglc_leave(region, &call->cpu);
    note_cpu_time(call);
}
