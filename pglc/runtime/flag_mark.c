/* The link asks for this note if one of its objects reads the exception flags without a call. */
#include "loaded.h"

PGLC_HIDDEN __attribute__((section(".note.pglc"), retain, used)) const pglc_note_header pglc_reads_flags = PGLC_FLAGS_NOTE;
