/* Runs teams on a made-up machine. Each line of input is one window: the threads of other programs that want a CPU.
 * Each window prints the size of its team.
 * usage: crowded CPUS */
#include "crowding.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static pglc_crowding crowding;
    const long cpus = atol(argv[1]), window_ns = PGLC_CROWDING_WINDOW_NS;
    for (long others, now_ns = 1; scanf("%ld", &others) == 1; now_ns += window_ns) {
        long size = pglc_uncrowded_size(&crowding, cpus, now_ns), unserved = pglc_max(size + others - cpus, 0);
        if (size > 1)
            pglc_report_wait(&crowding, (pglc_wait){ now_ns, now_ns + window_ns, window_ns * size * unserved / (size + others), size });
        printf("%ld\n", size);
    }
}
