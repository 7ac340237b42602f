#include "loaded.h"

static const char *without_directory(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

pglc_loaded pglc_loaded_from(const struct dl_phdr_info *info)
{
    pglc_loaded it = { .name = without_directory(info->dlpi_name), .base = info->dlpi_addr };
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_DYNAMIC)
            it.dynamic = (const void *)(info->dlpi_addr + part->p_vaddr);
    return it;
}

bool pglc_loaded_holds(const struct dl_phdr_info *info, uintptr_t address)
{
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && address - info->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    return false;
}

bool pglc_loaded_has_note(const struct dl_phdr_info *info, const pglc_note_header *note)
{
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        const uintptr_t start = info->dlpi_addr + part->p_vaddr;
        for (size_t at = 0; part->p_type == PT_NOTE && pglc_loaded_holds(info, start) && at + sizeof *note <= part->p_memsz; at += 4)
            if (!memcmp((const char *)start + at, note, sizeof *note))
                return true;
    }
    return false;
}

static uintptr_t value_of(pglc_loaded it, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = it.dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these entries unless they are read-only. */
static const void *table(pglc_loaded it, ElfW(Sxword) tag)
{
    uintptr_t address = value_of(it, tag);
    return (const void *)(address < it.base ? address + it.base : address);
}

bool pglc_loaded_needs(pglc_loaded it, const char *library)
{
    const char *strings = table(it, DT_STRTAB);
    for (const ElfW(Dyn) *entry = it.dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && (!library || !strcmp(without_directory(strings + entry->d_un.d_val), library)))
            return true;
    return false;
}

static bool is_listed(const char *name, const char *names)
{
    while (*names && strcmp(name, names))
        names += strlen(names) + 1;
    return *names;
}

/* The symbol table does not say how long it is, but the relocations do. */
bool pglc_loaded_imports(pglc_loaded it, const char *names)
{
    const ElfW(Sym) *symbols = table(it, DT_SYMTAB);
    const char *strings = table(it, DT_STRTAB);
    const struct {
        const ElfW(Rela) *relocations;
        size_t first, bytes;
    } lists[] = {
        { table(it, DT_JMPREL), 0, value_of(it, DT_PLTRELSZ) },
        { table(it, DT_RELA), value_of(it, DT_RELACOUNT), value_of(it, DT_RELASZ) },
    };
    for (size_t list = 0; list < sizeof lists / sizeof *lists; list++)
        for (size_t i = lists[list].first; i < lists[list].bytes / sizeof(ElfW(Rela)); i++) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(lists[list].relocations[i].r_info)];
            if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL &&
                is_listed(strings + symbol->st_name, names))
                return true;
        }
    return false;
}

typedef struct search {
    uintptr_t address;
    const char *prefixes;
} search;

static int is_sought(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    const search *sought = argument;
    const char *name = without_directory(module->dlpi_name), *prefix = sought->prefixes;
    while (*prefix && strncmp(name, prefix, strlen(prefix)))
        prefix += strlen(prefix) + 1;
    return *prefix && pglc_loaded_holds(module, sought->address);
}

bool pglc_is_in_library(uintptr_t address, const char *prefixes)
{
    return dl_iterate_phdr(is_sought, &(search){ address, prefixes });
}
