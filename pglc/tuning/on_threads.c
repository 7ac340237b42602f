/* Runs a version under the real runtime, with its workers. Only the wall clock can time that. */
#include "pglc_rt.h"

const int32_t pglc_uses_threads = 1;

static pglc_version chosen;
static int64_t offered;

static int32_t with_threads(void *frame, pglc_call *call)
{
    call->threads = offered;
    return chosen(frame, call);
}

/* Python reads the floating-point flags, so a region that owned up to floats would never run. */
static pglc_region region = {
    .abi_version = PGLC_ABI_VERSION, .flags = PGLC_REGION_INTEGERS, .function = "timed", .cpu = { with_threads },
};

/* As in alone.c, but the runtime has its own workspace. It needs PGLC_DEVICE=cpu. */
int32_t pglc_run_alone(pglc_version version, void *frame, int64_t threads, int64_t calls, char *memory, int64_t bytes)
{
    pglc_call call;
    chosen = version;
    offered = threads;
    while (calls--)
        if (pglc_enter(&region, frame, &call) != PGLC_DONE)
            return 0;
    return 1;
}
