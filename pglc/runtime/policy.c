#include "policy.h"

enum {
    COST_SHIFT = 16,
    NOMINAL_CYCLES_PER_NS = 3,
    NOMINAL_COST = (1 << COST_SHIFT) / NOMINAL_CYCLES_PER_NS,
    WINDOW_NS = 200000,
    /* A call this long warms itself up, so one is a fair trial. Shorter ones get two windows. */
    LONG_CALL_NS = 2000000,
    /* Reading the clock is a visible part of a shorter call, so most of those go untimed. */
    SHORT_CALL_NS = 20000,
    UNTIMED_WINDOWS = 15,
    SETTLING_WINDOWS = 12, /* by which time each rival has had a trial */
    SETTLED_CALL_NS = 4000,
    /* Each of the two rivals may waste one part in this many, and half as much after each loss. */
    TRIAL_SHARE = 64,
    MOST_LOSSES = 6,
    SURE_SEEN_GAIN = 2, /* against the nominal clock. Below it, the original is timed early. */
    MOST_SHARE_IN_DOUBT = 4,
    MOST_GAIN_IN_DOUBT = 4,
    LEAST_STALLS = 3, /* fewer may be chance */
    GUARD_SHARE = 50,
    MOST_GUARD_DOUBLINGS = 14,
    REIGN_MEMORY_NS = 1000000000,
    UNIT_SPEEDUP = 1 << PGLC_SPEEDUP_SHIFT,
    CERTAIN_SPEEDUP = UNIT_SPEEDUP * 3 / 2,
    HARMLESS_SPEEDUP = UNIT_SPEEDUP * 9 / 10,
    LIKELY_SPEEDUP = UNIT_SPEEDUP * 11 / 10, /* for a trial as soon as the original has been timed */
};

/* a * b / c for positive numbers, saturating far enough below the limit that sums cannot overflow. */
static int64_t scale(int64_t a, int64_t b, int64_t c)
{
    const int64_t most = INT64_C(1) << 52;
    int64_t result;
    if (!__builtin_mul_overflow(a, b, &result))
        return pglc_min(result / c, most);
    return __builtin_mul_overflow(pglc_max(a, b) / c, pglc_min(a, b), &result) ? most : pglc_min(result, most);
}

static int64_t cost_of(pglc_window window)
{
    return pglc_max(scale(window.ns, 1 << COST_SHIFT, pglc_max(window.cycles, 1)), 1);
}

static pglc_plan keep_timing(const pglc_policy *policy)
{
    return (pglc_plan){ 0, policy->running, policy->running };
}

/* A region may be called only once, so it starts as the favourite only if the model could be well out and it would
 * still win. The other CPUs may all be busy, so it must also keep up on one thread. */
enum pglc_choice pglc_model_choice(pglc_model model)
{
    bool is_certain = model.serial_speedup * model.threads >= CERTAIN_SPEEDUP && model.serial_speedup >= HARMLESS_SPEEDUP;
    if (!model.pinned && !is_certain)
        return PGLC_ORIGINAL;
    return model.threads > 1 ? PGLC_THREADED : PGLC_SERIAL;
}

pglc_plan pglc_policy_start(pglc_policy *policy, pglc_model model)
{
    model.serial_speedup = pglc_clamp(model.serial_speedup, UNIT_SPEEDUP / 16, UNIT_SPEEDUP * 1024);
    uint8_t first = (uint8_t)pglc_model_choice(model);
    *policy = (pglc_policy){ .model = model, .favourite = first, .running = first };
    if (model.threads == 1)
        policy->rivals[PGLC_THREADED].losses = PGLC_BARRED;
    if (model.pinned)
        policy->rivals[PGLC_ORIGINAL].losses = PGLC_BARRED;
    return keep_timing(policy);
}

/* Noise and cold caches only ever add time, so the best recent window is the truest. */
static int64_t favourite_cost(const pglc_policy *policy)
{
    int64_t best = policy->recent_costs[0];
    for (int i = 1; i < pglc_min(policy->favourite_windows, PGLC_RECENT_WINDOWS); i++)
        best = pglc_min(best, policy->recent_costs[i]);
    return best;
}

static int64_t modelled_speed(const pglc_model *model, int choice)
{
    return choice == PGLC_ORIGINAL ? UNIT_SPEEDUP : model->serial_speedup * (choice == PGLC_THREADED ? model->threads : 1);
}

static bool shows_little_gain(int64_t cost) { return cost * SURE_SEEN_GAIN > NOMINAL_COST; }

static int64_t predicted_cost(const pglc_policy *policy, int rival, int64_t favourite)
{
    if (policy->rivals[rival].cost)
        return policy->rivals[rival].cost;
    const pglc_model *model = &policy->model;
    int64_t cost = scale(favourite, modelled_speed(model, policy->favourite), modelled_speed(model, rival));
    return shows_little_gain(favourite) ? pglc_min(cost, MOST_GAIN_IN_DOUBT * favourite) : cost;
}

/* The time that a trial would lose. Even a promising one is charged a quarter of its length. */
static int64_t trial_price_ns(const pglc_policy *policy, int rival, int64_t call_ns)
{
    int64_t favourite = favourite_cost(policy), cost = predicted_cost(policy, rival, favourite);
    int64_t rival_call_ns = scale(call_ns, cost, favourite);
    int64_t length_ns = rival_call_ns >= LONG_CALL_NS ? rival_call_ns : 2 * pglc_max(rival_call_ns, WINDOW_NS);
    return pglc_max(length_ns / 4, cost > favourite ? scale(length_ns, cost - favourite, cost) : 0);
}

/* Until the original has been timed, only the model says that the region wins. The smaller the modelled gain, the
 * sooner that is checked. A gain from threads counts for less than one from the code, as it depends on the load. */
static int64_t trial_share(const pglc_policy *policy, int rival)
{
    const pglc_rival *record = &policy->rivals[rival];
    int64_t gain = modelled_speed(&policy->model, policy->favourite);
    if (rival == PGLC_ORIGINAL && !record->cost && shows_little_gain(favourite_cost(policy)))
        return pglc_clamp(gain * policy->model.serial_speedup / (UNIT_SPEEDUP * UNIT_SPEEDUP), 1, MOST_SHARE_IN_DOUBT);
    return TRIAL_SHARE << record->losses;
}

static bool is_well_below(int64_t cost, int64_t other) { return cost < other / 4 * 3; }

/* The favourite is slower than the original was modelled to be, has slowed down since the rival was timed, or is a team
 * that keeps waiting for a member with no CPU. One thread then needs no longer than the whole team's working time. */
static bool seems_faster(const pglc_policy *policy, int rival)
{
    const pglc_rival *record = &policy->rivals[rival];
    if (rival == PGLC_ORIGINAL && !record->cost)
        return favourite_cost(policy) > NOMINAL_COST;
    if (rival == PGLC_SERIAL && policy->stalls >= LEAST_STALLS) {
        pglc_window working = { .ns = policy->reign.ns - policy->reign.idle_ns, .cycles = policy->reign.cycles };
        if (is_well_below(record->cost ? record->cost : scale(cost_of(working), policy->model.threads, 1), cost_of(policy->reign)))
            return true;
    }
    return record->cost && !record->stalled && policy->favourite_windows >= PGLC_RECENT_WINDOWS &&
           record->cost < favourite_cost(policy) / 8 * 7;
}

static bool trial_is_due(const pglc_policy *policy, int rival, int64_t call_ns)
{
    const pglc_rival *record = &policy->rivals[rival];
    bool is_same_code = rival == PGLC_SERIAL && policy->favourite == PGLC_THREADED && policy->model.threads == 1;
    if (rival == policy->favourite || record->losses == PGLC_BARRED || is_same_code)
        return false;
    bool is_likely = !record->cost && !record->losses && policy->favourite == PGLC_ORIGINAL &&
                     rival == (policy->model.threads > 1 ? PGLC_THREADED : PGLC_SERIAL) && modelled_speed(&policy->model, rival) >= LIKELY_SPEEDUP;
    return is_likely || seems_faster(policy, rival) ||
           record->waited_ns / trial_share(policy, rival) >= trial_price_ns(policy, rival, call_ns);
}

static pglc_plan favourite_ran(pglc_policy *policy, pglc_window window)
{
    policy->recent_costs[policy->favourite_windows++ % PGLC_RECENT_WINDOWS] = cost_of(window);
    if (policy->favourite_windows == 1)
        return keep_timing(policy);
    int64_t fading = policy->reign.ns > REIGN_MEMORY_NS ? 2 : 1;
    policy->reign.ns = policy->reign.ns / fading + window.ns;
    policy->reign.cycles = policy->reign.cycles / fading + window.cycles;
    policy->reign.idle_ns = policy->reign.idle_ns / fading + window.idle_ns;
    policy->stalls = policy->stalls / fading + (window.idle_ns > window.ns / 2);

    int64_t steady_ns = scale(window.cycles, favourite_cost(policy), 1 << COST_SHIFT);
    int64_t call_ns = steady_ns / window.calls;
    int64_t untimed_windows = call_ns < SHORT_CALL_NS ? UNTIMED_WINDOWS : 0;
    for (int rival = 0; rival < PGLC_CHOICE_COUNT; rival++)
        policy->rivals[rival].waited_ns += window.ns + steady_ns * untimed_windows;
    for (int rival = PGLC_CHOICE_COUNT; rival-- > 0 && policy->running == policy->favourite;)
        if (trial_is_due(policy, rival, call_ns)) {
            policy->running = (uint8_t)rival;
            policy->trial_windows = 0;
        }
    /* A region that has yet to meet the original may be losing with every call. */
    if (policy->running != policy->favourite && policy->running == PGLC_ORIGINAL && !policy->rivals[PGLC_ORIGINAL].cost)
        return keep_timing(policy);
    return (pglc_plan){ (int32_t)(window.calls * untimed_windows), policy->favourite, policy->running };
}

static void count_loss(pglc_rival *rival)
{
    rival->waited_ns = 0;
    rival->losses = pglc_min(rival->losses + 1, MOST_LOSSES);
}

static void end_trial(pglc_policy *policy)
{
    pglc_rival *rival = &policy->rivals[policy->running], *favourite = &policy->rivals[policy->favourite];
    int64_t cost = favourite_cost(policy);
    bool is_faster = policy->trial_cost < cost - cost / 32;
    /* On a busy machine a team is quick in most windows, and now and then waits long for one member. */
    bool team_stalls = policy->favourite == PGLC_THREADED && policy->running == PGLC_SERIAL &&
                       is_well_below(policy->trial_cost, cost_of(policy->reign));
    rival->cost = policy->trial_cost;
    rival->stalled = false;
    if (is_faster || team_stalls) {
        favourite->cost = cost;
        favourite->stalled = !is_faster;
        favourite->waited_ns = 0;
        /* One thread runs the code that has just lost, so the model's hopes for it no longer count. */
        if (policy->running == PGLC_ORIGINAL && !policy->rivals[PGLC_SERIAL].cost)
            policy->rivals[PGLC_SERIAL] = *favourite;
        if (!is_faster)
            count_loss(favourite);
        policy->favourite = policy->running;
        policy->favourite_windows = 0;
    } else {
        count_loss(rival);
        policy->running = policy->favourite;
    }
    if (policy->favourite_windows == 0 || rival == &policy->rivals[PGLC_SERIAL]) {
        policy->reign = (pglc_window){ 0 };
        policy->stalls = 0;
    }
}

static pglc_plan rival_ran(pglc_policy *policy, pglc_window window)
{
    int64_t cost = cost_of(window);
    policy->trial_cost = policy->trial_windows++ ? pglc_min(policy->trial_cost, cost) : cost;
    if (policy->trial_windows == 2 || (window.calls == 1 && window.ns >= LONG_CALL_NS))
        end_trial(policy);
    return keep_timing(policy);
}

pglc_plan pglc_policy_ran(pglc_policy *policy, pglc_sample sample)
{
    if (sample.choice != policy->running)
        return keep_timing(policy);
    if (sample.choice != PGLC_ORIGINAL)
        policy->guard_failures = 0;
    if (sample.choice == PGLC_THREADED)
        policy->model.threads = sample.threads;
    pglc_window window = {
        policy->window.ns + pglc_max(sample.ns, 1), policy->window.cycles + sample.cycles, policy->window.calls + 1,
        policy->window.idle_ns + sample.idle_ns,
    };
    bool is_full = window.ns >= WINDOW_NS;
    policy->window = is_full ? (pglc_window){ 0 } : window;
    if (!is_full)
        return keep_timing(policy);
    return policy->running == policy->favourite ? favourite_ran(policy, window) : rival_ran(policy, window);
}

bool pglc_policy_expects_threads(const pglc_policy *policy, int64_t call_ns)
{
    const pglc_rival *threaded = &policy->rivals[PGLC_THREADED];
    return call_ns >= LONG_CALL_NS && policy->favourite == PGLC_ORIGINAL && !threaded->cost && !threaded->losses &&
           modelled_speed(&policy->model, PGLC_THREADED) >= LIKELY_SPEEDUP;
}

bool pglc_policy_is_settled(const pglc_policy *policy, int64_t cycles)
{
    return policy->favourite == PGLC_ORIGINAL && policy->running == PGLC_ORIGINAL &&
           policy->favourite_windows >= SETTLING_WINDOWS &&
           scale(cycles, favourite_cost(policy), 1 << COST_SHIFT) < SETTLED_CALL_NS;
}

pglc_plan pglc_policy_guard_failed(pglc_policy *policy, pglc_sample sample)
{
    if (policy->guard_failures < MOST_GUARD_DOUBLINGS)
        policy->guard_failures++;
    bool keeps_failing = policy->guard_failures > 1;
    if (keeps_failing && policy->running != policy->favourite) {
        pglc_rival *rival = &policy->rivals[policy->running];
        count_loss(rival);
        rival->cost = rival->cost ? pglc_max(rival->cost, favourite_cost(policy)) : 0;
        policy->running = policy->favourite;
        policy->window = (pglc_window){ 0 };
    }
    pglc_plan plan = keep_timing(policy);
    if (keeps_failing && !policy->model.pinned) {
        int64_t calls_to_repay = scale(sample.ns, GUARD_SHARE * NOMINAL_CYCLES_PER_NS, pglc_max(sample.cycles, 1));
        plan.untimed_calls = (int32_t)pglc_min(calls_to_repay, (1 << (policy->guard_failures - 1)) - 1);
        plan.untimed = PGLC_ORIGINAL;
    }
    return plan;
}
