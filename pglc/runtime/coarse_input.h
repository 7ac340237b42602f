/* Input, as a function of how much has been read before.
 *
 * As with draws, a coarse loop counts in `pglc_input_read`. Its inspector makes the real calls, whose results wait
 * in a table for the chunks. The file is then wound back to the first call that was not committed. */
#ifndef PGLC_COARSE_INPUT_H
#define PGLC_COARSE_INPUT_H

#include "internal.h"

#include <stdio.h>

/* The values that a call has stored follow it: a word for each conversion, all that fread gave, or a character in
 * a word. A line comes with its final 0, after a word for its length. */
typedef struct pglc_input {
    int64_t bytes; /* of both together, or 0 if the host must make this call itself */
    int64_t position;
} pglc_input;

enum pglc_input_kind { PGLC_SCANF, PGLC_FSCANF, PGLC_FREAD, PGLC_GETC, PGLC_GETCHAR, PGLC_FGETS, PGLC_GETLINE };

#pragma GCC visibility push(hidden)

extern int64_t pglc_input_read;

/* Until the table is sealed, only one thread may ask. `count` is of conversions, of bytes for fread, and for a line
 * it is the size of the program's buffer. */
const pglc_input *pglc_read_ahead(int64_t read, void *function, int32_t kind, FILE *stream, const char *format, int64_t count);

bool pglc_start_input(void);
void pglc_seal_input(void);
void pglc_wind_back(void);
void pglc_free_input(void);

#pragma GCC visibility pop

#endif
