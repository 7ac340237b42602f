/* Drives the policy with injected times. Each line of input is one call: the nanoseconds that it would
 * take as the original, on one thread and on several, then those of a failing guard, or 0 if it holds.
 * Each call prints a letter: o, s or t for what ran, or g if the guard failed; in capitals if it was timed.
 * A team that takes over four times as long as one thread has stalled.
 * Standard error then says whether the choice is settled, or threads are expected to have a trial.
 * usage: simulate CYCLES SPEEDUP THREADS PINNED */
#include "policy.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    pglc_model model = { pglc_whole(atof(argv[2]), PGLC_SPEEDUP_SHIFT), atoi(argv[3]), atoi(argv[4]) };
    pglc_policy policy;
    pglc_plan plan = pglc_policy_start(&policy, model);
    for (long ns[3], guard_ns; scanf("%ld %ld %ld %ld", &ns[0], &ns[1], &ns[2], &guard_ns) == 4;) {
        bool timed = plan.untimed_calls-- <= 0;
        enum pglc_choice choice = timed ? plan.timed : plan.untimed;
        bool failed = choice != PGLC_ORIGINAL && guard_ns;
        pglc_sample sample = { choice, atol(argv[1]), failed ? guard_ns : ns[choice], choice == PGLC_THREADED ? model.threads : 1 };
        if (choice == PGLC_THREADED && ns[PGLC_THREADED] > 4 * ns[PGLC_SERIAL])
            sample.idle_ns = ns[PGLC_THREADED] - ns[PGLC_SERIAL] / model.threads;
        if (timed)
            plan = (failed ? pglc_policy_guard_failed : pglc_policy_ran)(&policy, sample);
        else if (failed)
            plan.untimed_calls = 0;
        putchar((timed ? "OSTG" : "ostg")[failed ? 3 : choice]);
    }
    const char *state = pglc_policy_expects_threads(&policy, atol(argv[1]) / 5) ? "expecting" : "open";
    fputs(pglc_policy_is_settled(&policy, atol(argv[1])) ? "settled" : state, stderr);
}
