/* Remembers long inspections. An inspector is a function of some values and of the memory that it reads, so its
 * answer holds again while those compare equal. */
#ifndef PGLC_COARSE_MEMO_H
#define PGLC_COARSE_MEMO_H

#include "coarse_round.h"

typedef struct pglc_question {
    const pglc_loop *loop;
    int64_t iterations, chunks, detail;
} pglc_question;

#pragma GCC visibility push(hidden)

/* Sets the round's chunks and its writes, as an inspection and a check of their independence would. */
bool pglc_recall(pglc_round *round, pglc_question question, bool *has_ended);

/* After those, if the same question has just found no answer. The round is worth `cycles`. */
void pglc_remember(pglc_round *round, bool has_ended, int64_t cycles);
void pglc_forget_inspections(void);

#pragma GCC visibility pop

#endif
