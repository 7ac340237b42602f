/* Reading the dynamic section of the executable or a library, as dl_iterate_phdr presents it. */
#ifndef PGLC_LOADED_H
#define PGLC_LOADED_H

#include "internal.h"

#include <link.h>

typedef struct pglc_loaded {
    const char *name; /* without its directory */
    uintptr_t base;
    const ElfW(Dyn) *dynamic; /* null if it has none */
} pglc_loaded;

/* An ELF note with no contents. */
typedef struct pglc_note_header {
    ElfW(Nhdr) sizes;
    char owner[8];
} pglc_note_header;

#define PGLC_FLAGS_NOTE { { sizeof "pglc", 0, 0x100 }, "pglc" }

PGLC_HIDDEN bool pglc_loaded_has_note(const struct dl_phdr_info *info, const pglc_note_header *note);
PGLC_HIDDEN pglc_loaded pglc_loaded_from(const struct dl_phdr_info *info);
PGLC_HIDDEN bool pglc_loaded_holds(const struct dl_phdr_info *info, uintptr_t address);

/* Whether it names `library` as one that it needs. Null stands for any library. */
PGLC_HIDDEN bool pglc_loaded_needs(pglc_loaded it, const char *library);

/* Whether it uses one of `names` from elsewhere. Each ends in a null character, and an empty one ends the list.
 * Weak references, such as the runtime's own, do not count. */
PGLC_HIDDEN bool pglc_loaded_imports(pglc_loaded it, const char *names);

/* Whether an address lies in a shared library whose name starts with one of `prefixes`, which is such a list. */
PGLC_HIDDEN bool pglc_is_in_library(uintptr_t address, const char *prefixes);

#endif
