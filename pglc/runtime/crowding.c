#include "crowding.h"

enum {
    CROWDED_SHARE = 4, /* a team may lack one part in this many of a CPU */
    LEAST_STRIKES = 3, /* fewer may be a daemon's */
    MOST_STRIKES = LEAST_STRIKES + 2,
    FIRST_REST_NS = 128000000,
};

void pglc_report_wait(pglc_crowding *crowding, pglc_wait wait)
{
    int64_t ns = wait.to_ns - wait.from_ns;
    if (wait.waited_ns <= ns / CROWDED_SHARE) {
        if (wait.from_ns >= atomic_load_explicit(&crowding->until_ns, memory_order_relaxed))
            crowding->strikes = pglc_max(crowding->strikes - 1, 0);
        return;
    }
    crowding->strikes = pglc_min(crowding->strikes + 1, MOST_STRIKES);
    if (crowding->strikes < LEAST_STRIKES)
        return;
    int64_t served = wait.threads - pglc_ceil_div(wait.waited_ns, ns);
    int64_t rest_ns = (int64_t)FIRST_REST_NS << 2 * (crowding->strikes - LEAST_STRIKES);
    atomic_store_explicit(&crowding->limit, pglc_max(served, 1), memory_order_relaxed);
    atomic_store_explicit(&crowding->until_ns, wait.to_ns + rest_ns, memory_order_relaxed);
}

int64_t pglc_uncrowded_size(const pglc_crowding *crowding, int64_t size, int64_t now_ns)
{
    bool is_limited = now_ns < atomic_load_explicit(&crowding->until_ns, memory_order_relaxed);
    return is_limited ? pglc_clamp(atomic_load_explicit(&crowding->limit, memory_order_relaxed), 1, size) : size;
}
