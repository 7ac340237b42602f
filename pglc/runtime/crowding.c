#include "crowding.h"

enum {
    BEARABLE_SHARE = 4, /* a team may lack one part in this many of a CPU */
    MOST_EXCESS_NS = 8000000, /* less may be a daemon's */
    FIRST_REST_NS = 128000000,
    MOST_RESTS = 2, /* each of which makes the next four times as long */
};

/* Waits come in lumps of a time slice, so they are added up. */
void pglc_report_wait(pglc_crowding *crowding, pglc_wait wait)
{
    int64_t ns = wait.to_ns - wait.from_ns, excess_ns = pglc_min(wait.waited_ns, ns) - ns / BEARABLE_SHARE;
    crowding->excess_ns = pglc_clamp(crowding->excess_ns + excess_ns, 0, MOST_EXCESS_NS);
    if (!crowding->excess_ns && wait.from_ns >= atomic_load_explicit(&crowding->until_ns, memory_order_relaxed))
        crowding->rests = 0;
    if (crowding->excess_ns < MOST_EXCESS_NS)
        return;
    int64_t served = wait.threads - pglc_ceil_div(wait.waited_ns, ns);
    int64_t rest_ns = (int64_t)FIRST_REST_NS << 2 * pglc_min(crowding->rests++, MOST_RESTS);
    atomic_store_explicit(&crowding->limit, pglc_max(served, 1), memory_order_relaxed);
    atomic_store_explicit(&crowding->until_ns, wait.to_ns + rest_ns, memory_order_relaxed);
}

int64_t pglc_uncrowded_size(const pglc_crowding *crowding, int64_t size, int64_t now_ns)
{
    bool is_limited = now_ns < atomic_load_explicit(&crowding->until_ns, memory_order_relaxed);
    return is_limited ? pglc_clamp(atomic_load_explicit(&crowding->limit, memory_order_relaxed), 1, size) : size;
}
