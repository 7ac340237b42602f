/* The file that PGLC_STATS names, which any number of modules and processes may share. */
#ifndef PGLC_STATS_FILE_H
#define PGLC_STATS_FILE_H

#include "internal.h"

enum { PGLC_WRITER_BYTES = 96 };

/* The JSON members that end each line of this process. */
PGLC_HIDDEN void pglc_describe_writer(char members[PGLC_WRITER_BYTES]);

/* A descriptor to add lines to and then close, or minus the error number. */
PGLC_HIDDEN long pglc_open_stats(const char *name);

#endif
