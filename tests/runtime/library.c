/* A shared library that runs a threaded region when it is loaded, called and unloaded. */
#include "harness.h"

void run(void) { on_every_thread(NULL, 0); }
void leave_workers(void) { linger(); }
const void *pool(void) { return pglc_shared_pool_v2; }

__attribute__((constructor)) static void load(void) { on_every_thread(NULL, 0); }
__attribute__((destructor)) static void unload(void) { on_every_thread(NULL, 0); }
