/* Runs many short regions, its own or a library's, and after each needs to be the only thread.
 * Built with -DONLY_THREAD=CALL. Run with PGLC_DEVICE=cpu and PGLC_THREADS=3. */
#include "harness.h"

#include <sys/syscall.h>

int main(int argc, char **argv)
{
    if (ONLY_THREAD != 0)
        return SKIPPED;
#ifdef WITH_LIBRARY
    void (*run)(void) = (void (*)(void))dlsym(load_and_run(argv[1], RTLD_LOCAL), "run");
#else
    void (*run)(void) = meet;
#endif
    for (int round = 0; round < 50; round++) {
        run();
        CHECK(ONLY_THREAD == 0);
    }
}
