/* Finds out at load time whether the program can read the floating-point exception flags.
 *
 * The program is the executable, the object that holds this runtime, whatever needs or could have opened that
 * object, and the libraries that the first two name themselves. Libraries further off, such as libquadmath
 * under a BLAS, test the flags only for their own arithmetic. */
#include "float_state.h"

#include <link.h>

bool pglc_flags_are_read;

/* A static link has these only if something else calls them. Being weak, they do not count as imports. */
#define READERS(X) X(fetestexcept) X(fegetexceptflag) X(fegetenv) X(feholdexcept) X(feupdateenv)
#define DECLARATION(name) extern void pglc_##name(void) __asm__(#name) __attribute__((weak));
#define ENTRY(name) { #name, pglc_##name },
READERS(DECLARATION)
static const struct reader {
    const char *name;
    void (*address)(void);
} readers[] = { READERS(ENTRY) };

#pragma weak dl_iterate_phdr

typedef struct object {
    const char *name, *strings;
    const ElfW(Dyn) *dynamic;
    const ElfW(Sym) *symbols;
    size_t imports; /* how many of the first symbols may be undefined */
} object;

typedef struct search {
    object executable, own;
    bool is_past_own;
    size_t seen;
} search;

static bool holds(const struct dl_phdr_info *info, uintptr_t address)
{
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && address - info->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    return false;
}

/* Null if there is no such entry. Some loaders relocate the entries in place, and some do not. */
static const void *table(const struct dl_phdr_info *info, const ElfW(Dyn) *entry, ElfW(Sxword) tag)
{
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return (const void *)(entry->d_un.d_ptr + (holds(info, entry->d_un.d_ptr) ? 0 : info->dlpi_addr));
    return NULL;
}

static object described(const struct dl_phdr_info *info)
{
    const char *slash = strrchr(info->dlpi_name, '/');
    object it = { .name = slash ? slash + 1 : info->dlpi_name };
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_DYNAMIC)
            it.dynamic = (const void *)(info->dlpi_addr + part->p_vaddr);
    it.strings = table(info, it.dynamic, DT_STRTAB);
    it.symbols = table(info, it.dynamic, DT_SYMTAB);
    /* GNU's table starts after the undefined symbols, and the older one counts them all. GNU ld says that
     * an empty table starts at 1, and puts the strings after the symbols. */
    const uint32_t *gnu = table(info, it.dynamic, DT_GNU_HASH), *older = table(info, it.dynamic, DT_HASH);
    it.imports = older ? older[1] : gnu ? gnu[1] : 0;
    if (gnu && !older && gnu[1] == 1 && it.strings > (const char *)it.symbols)
        it.imports = (size_t)(it.strings - (const char *)it.symbols) / sizeof *it.symbols;
    return it;
}

static bool imports(const object *it, const char *name)
{
    for (const ElfW(Sym) *symbol = it->symbols; symbol < it->symbols + it->imports; symbol++)
        if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL &&
            !strcmp(it->strings + symbol->st_name, name))
            return true;
    return false;
}

static bool needs(const object *it, const object *library)
{
    for (const ElfW(Dyn) *entry = it->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        const char *path = entry->d_tag == DT_NEEDED ? it->strings + entry->d_un.d_val : NULL;
        if (path && !strcmp(strrchr(path, '/') ? strrchr(path, '/') + 1 : path, library->name))
            return true;
    }
    return false;
}

static bool is_own(const struct dl_phdr_info *info) { return holds(info, (uintptr_t)&pglc_flags_are_read); }

static int find_own(struct dl_phdr_info *info, size_t size, void *own)
{
    *(object *)own = described(info);
    return is_own(info);
}

static int find_reader(struct dl_phdr_info *info, size_t size, void *state)
{
    search *so_far = state;
    const object it = described(info);
    const bool is_main = !so_far->seen++ || is_own(info);
    if (so_far->seen == 1)
        so_far->executable = it;
    so_far->is_past_own |= is_own(info);
    if (!(is_main || needs(&so_far->executable, &it) || needs(&so_far->own, &it) || needs(&it, &so_far->own) ||
          (!so_far->is_past_own && imports(&it, "dlopen"))))
        return 0;
    for (const struct reader *each = readers; each < readers + sizeof readers / sizeof *readers; each++)
        if (imports(&it, each->name) || (is_main && each->address && holds(info, (uintptr_t)each->address)))
            return 1;
    return 0;
}

PGLC_AT_LOAD static void look_for_readers(void)
{
    search state = { 0 };
    if (dl_iterate_phdr && dl_iterate_phdr(find_own, &state.own))
        pglc_flags_are_read = dl_iterate_phdr(find_reader, &state);
}
