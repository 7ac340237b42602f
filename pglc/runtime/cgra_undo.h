/* What the program's memory held before one call on the array, so that the call can be given up. */
#ifndef PGLC_CGRA_UNDO_H
#define PGLC_CGRA_UNDO_H

#include "internal.h"

/* A hash table of blocks of memory. It grows with the bytes written, however often they are written. */
typedef struct cgra_undo {
    struct cgra_saved *blocks;
    int64_t count, capacity;
    bool is_on, has_failed;
} cgra_undo;

/* Must precede each write. Returns false if the call has been given up, and then nothing may be written. */
PGLC_HIDDEN bool pglc_cgra_keep(cgra_undo *undo, const void *address, int64_t bytes);

/* Frees the table, after putting the memory back if the call has failed. */
PGLC_HIDDEN void pglc_cgra_end_undo(cgra_undo *undo);

#endif
