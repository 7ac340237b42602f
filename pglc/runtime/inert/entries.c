/* The runtime of a link that has no C library. No region is ever entered, so the rest only has to link. */
#include <stdint.h>

#pragma GCC visibility push(hidden)

int32_t pglc_enter_always, pglc_search_page_bytes, pglc_has_plain_heap;
int64_t pglc_drawn, pglc_input_read;
void *pglc_generator48;

/* ENTRIES lists the runtime's functions. Zero is PGLC_RUN_ORIGINAL. */
#define DECLINE(name) int32_t name(void) { return 0; }
ENTRIES(DECLINE)
