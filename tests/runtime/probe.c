/* Calls one region as its arguments say, and prints what the runtime did.
 * usage: probe CYCLES SPEEDUP CALLS GUARD_HOLDS FLAGS
 *        probe wait CALLS      which exits when its input ends
 *        probe fork CALLS      and then has three children, which make one call each
 *        probe MEMBERSHIP_FILE CGROUP_MOUNT */
#include "machine.h"
#undef _GNU_SOURCE
#include "harness.h"

#include <fenv.h>
#include <time.h>

#ifdef TICKS
int clock_gettime(clockid_t clock, struct timespec *now)
{
    static long ns;
    *now = (struct timespec){ 0, ++ns };
    return 0;
}
#endif

static int guard_holds, guard_calls;
static const char *version_run = "none";

static int32_t guarded(const char *name, void *frame, pglc_call *call)
{
    guard_calls++;
    version_run = name;
    if (!guard_holds)
        usleep(100);
    return guard_holds && counting_version(frame, call);
}

static int32_t plain(void *frame, pglc_call *call) { return guarded("plain", frame, call); }
static int32_t avx2(void *frame, pglc_call *call) { return guarded("avx2", frame, call); }
static int32_t avx512(void *frame, pglc_call *call) { return guarded("avx512", frame, call); }

static double inexact_cycles(void *frame) { return frame_cycles(frame) + 1e-30; }

static void make_calls(int calls)
{
    static int visits[8];
    while (calls-- > 0)
        checked_sweep(visits, 8, 100);
}

static void call_once(void) { make_calls(1); }

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "wait")) {
        make_calls(atoi(argv[2]));
        return write(1, "", 1) != 1 || getchar() != EOF;
    }
    if (argc == 3 && !strcmp(argv[1], "fork")) {
        make_calls(atoi(argv[2]));
        for (int child = 0; child < 3; child++)
            in_child(call_once);
        return 0;
    }
    if (argc == 3)
        return printf("%d\n", pglc_quota_cpus(argv[1], argv[2])) < 0;
    static int visits[64];
    static pglc_region copies[2];
    sweep frame = { atof(argv[1]), 64, visits };
    copies[0] = copies[1] = (pglc_region){
        PGLC_ABI_VERSION, atoi(argv[5]), "na\"me\\\n", 12, NULL, inexact_cycles, atof(argv[2]), { plain, avx2, avx512 }, 0
    };
    guard_holds = atoi(argv[4]);
    CHECK(!chdir("/") && pglc_enter_always);
    int done = 0, calls = atoi(argv[3]);
    feclearexcept(FE_ALL_EXCEPT);
    errno = EPIPE;
    for (int call = 0; call < calls; call++)
        done += enter(&copies[call % 2], &frame);
    CHECK(errno == EPIPE && !fetestexcept(FE_ALL_EXCEPT));
    copies[0].abi_version++;
    CHECK(!enter(&copies[0], &frame));
    printf("{\"done\": %d, \"guard_calls\": %d, \"version\": \"%s\", \"threads\": %d, \"live_threads\": %d, \"always\": %d}\n",
           done, guard_calls, version_run, (int)frame.threads, counted_threads, pglc_enter_always);
}
