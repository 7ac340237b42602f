/* The C library's rand() and random(), as a function of how many values have been drawn before.
 *
 * A coarse loop counts its draws in `pglc_drawn`, as it would step any generator of its own. For the length of a
 * round, the library's state is continued in a table, and then moved past the draws that were committed. */
#ifndef PGLC_COARSE_DRAWS_H
#define PGLC_COARSE_DRAWS_H

#include "internal.h"

#pragma GCC visibility push(hidden)

extern int64_t pglc_drawn;

/* Returns false if the program has its own rand(), has chosen another kind, or has a thread that could draw. */
bool pglc_start_draws(void);

/* Until the table is sealed, only one thread may ask. */
int32_t pglc_draw(int64_t number);

/* Makes all draws before `end`. Returns false if those, or any that were asked for, do not fit. */
bool pglc_seal_draws(int64_t end);

void pglc_commit_draws(void);
void pglc_free_draws(void);

#pragma GCC visibility pop

#endif
