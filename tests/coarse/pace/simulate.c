/* Paces one loop on a simulated clock. Prints its time as a share of the original's, and how many rounds it ran.
 *
 *     simulate ITERATIONS ITERATION_NS ROUND_PERCENT BUSY_PERCENT */
#include "coarse_pace.h"

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words)
{
    static pglc_pacer pacer;
    int64_t total = atol(words[1]), each_ns = atol(words[2]), percent = atol(words[3]), busy = atol(words[4]);
    int64_t clock_ns = 0, rounds = 0;
    pglc_pace *pace = pglc_pace_for(&pacer, total, 8);
    for (int64_t left = total; left > 0;) {
        pglc_step step = pglc_next_step(pace, left, 2, left == total);
        int64_t iterations = pglc_min(step.iterations, left), ns = iterations * each_ns;
        if (step.by == PGLC_SAMPLE)
            pglc_sampled(pace, iterations, ns, ns * busy / 100);
        if (step.by == PGLC_ROUND) {
            pglc_round_ran(pace, step, (pglc_result){ .committed = iterations }, ns = ns * percent / 100 + 5000);
            rounds++;
        }
        clock_ns += ns + 400;
        left -= iterations;
    }
    printf("%f %ld\n", (double)clock_ns / (double)(total * each_ns), (long)rounds);
    return count != 5;
}
