/* A thread's own copy of the memory that a search changes, made a line at a time as the search touches it.
 *
 * The compiler sorts the accesses into classes. Each class has a window of bytes that need no more bookkeeping, so
 * that an access inside it costs one comparison. */
#ifndef PGLC_RECURSION_MIRROR_H
#define PGLC_RECURSION_MIRROR_H

#include "recursion.h"

enum { PGLC_LINE_BYTES = 64, PGLC_MOST_LINES = 256, PGLC_SPAN_LINES = 1024, PGLC_MOST_SPANS = 8 };

/* Values, or a mask whose bytes are 0 or -1. */
typedef signed char pglc_line __attribute__((vector_size(PGLC_LINE_BYTES), aligned(1), may_alias));

/* What a call has done to one line: the values that it relied on, and those that it left. */
typedef struct pglc_patch {
    uintptr_t address;
    pglc_line read, before, changed, after;
} pglc_patch;

typedef struct pglc_image {
    pglc_patch *patches;
    int64_t count;
} pglc_image;

typedef struct pglc_mirror {
    int64_t line_count, span_count;
    struct pglc_mirrored_line {
        uintptr_t address;
        pglc_line *copy;
        pglc_line seen, read, before; /* a byte that is seen and not read was written first */
    } lines[PGLC_MOST_LINES];
    /* Neighbouring lines have neighbouring copies within a span. */
    uintptr_t span_starts[PGLC_MOST_SPANS];
    uint8_t numbers[PGLC_MOST_SPANS][PGLC_SPAN_LINES];
    _Alignas(PGLC_LINE_BYTES) pglc_line copies[PGLC_MOST_SPANS][PGLC_SPAN_LINES];
} pglc_mirror;

#pragma GCC visibility push(hidden)

/* Those that return a bool give false if the mirror has no room. */

/* Starts afresh, from the program's memory as an image has changed it. */
bool pglc_start_mirror(pglc_mirror *mirror, pglc_image image);

/* Makes the window hold an access. `size` is that of each access in its class. */
bool pglc_widen_window(pglc_mirror *mirror, pglc_window *window, uintptr_t address, uintptr_t size, bool writes);

/* Each needs room for `line_count` patches. An outcome has all that was done since the start, and an image has only
 * what differs. */
pglc_image pglc_take_outcome(const pglc_mirror *mirror, pglc_patch *room);
pglc_image pglc_take_image(const pglc_mirror *mirror, pglc_patch *room);

/* Whether the mirror has the values that an outcome relied on. */
bool pglc_mirror_agrees(pglc_mirror *mirror, pglc_image outcome);
bool pglc_apply_outcome(pglc_mirror *mirror, pglc_image outcome);
bool pglc_restore_image(pglc_mirror *mirror, pglc_image image);

/* Whether it leaves another value where it read one. */
bool pglc_alters_what_it_read(pglc_image outcome);

/* Writes what differs to the program's memory. */
void pglc_flush_mirror(const pglc_mirror *mirror);

#pragma GCC visibility pop

#endif
