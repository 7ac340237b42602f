/* A program with no regions of its own, which loads libraries that have. Run with PGLC_THREADS=3. */
#include "harness.h"

static char **arguments;

static void nothing(void) {}

static void unloading_stops_the_workers(void)
{
    for (int round = 0; round < 10; round++) {
        void *library = load_and_run(arguments[2], RTLD_LOCAL);
        ((void (*)(void))dlsym(library, "leave_workers"))();
        dlclose(library);
        CHECK(!dlopen(arguments[2], RTLD_NOW | RTLD_NOLOAD));
        await_threads(1);
    }
    in_child(nothing);
}

static void libraries_share_a_pool(void)
{
    void *first = load_and_run(arguments[2], RTLD_GLOBAL), *second = load_and_run(arguments[3], RTLD_LOCAL);
    CHECK(pool_of(first) == pool_of(second));
    dlclose(first);
    ((void (*)(void))dlsym(second, "run"))();
    dlclose(second);
    await_threads(1);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        SCENARIO(unloading_stops_the_workers),
        SCENARIO(libraries_share_a_pool),
    };
    arguments = argv;
    return run_scenario(scenarios, LENGTH(scenarios), argv[1]);
}
