/* Paces loops on a simulated clock. Prints their time as a share of the original's, and how many rounds they ran.
 *
 *     simulate ITERATIONS ITERATION_NS ROUND_PERCENT BUSY_PERCENT LOOPS COLD_NS
 *
 * So many loops run one after another. The first round after a rest takes COLD_NS longer. */
#include "coarse_pace.h"

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words)
{
    int64_t total = atol(words[1]), each_ns = atol(words[2]), percent = atol(words[3]), busy = atol(words[4]);
    int64_t loops = atol(words[5]), cold_ns = atol(words[6]), clock_ns = 0, rounds = 0;
    for (int64_t loop = 0; loop < loops; loop++) {
        pglc_pacer pacer = { 0 };
        pglc_pace *pace = pglc_pace_for(&pacer, total, 8);
        for (int64_t left = total, is_cold = 1; left > 0;) {
            pglc_step step = pglc_next_step(pace, left, 2, left == total);
            int64_t iterations = pglc_min(step.iterations, left), ns = iterations * each_ns;
            if (step.by == PGLC_SAMPLE)
                pglc_sampled(pace, iterations, ns, ns * busy / 100);
            if (step.by == PGLC_ROUND) {
                ns = ns * percent / 100 + 5000 + is_cold * cold_ns;
                pglc_round_ran(pace, step, (pglc_result){ .committed = iterations }, ns);
                rounds++;
            }
            is_cold = step.by == PGLC_HOST || (is_cold && step.by == PGLC_SAMPLE);
            clock_ns += ns + 400;
            left -= iterations;
        }
    }
    printf("%f %ld\n", (double)clock_ns / (double)(loops * total * each_ns), (long)rounds);
    return count != 7;
}
