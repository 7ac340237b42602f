#include "modules.h"

#include <link.h>

/* A static program has these only if it calls them. A dynamic one lists them as weak imports unless it does. */
#define WEAK __attribute__((weak))
WEAK int unshare(int), setns(int, int), setrlimit(int, void *), prlimit(int, int, void *, void *), sigaltstack(void *, void *);
WEAK long syscall(long, ...);

typedef struct survey {
    pglc_modules found;
    unsigned long long loads;
    bool has_begun, is_dynamic;
} survey;

/* Nearly every large library calls `syscall` for something harmless, so it counts only in our own module. */
static void note_import(pglc_modules *found, const char *name, bool is_own_module)
{
    found->may_need_one_thread |= !strcmp(name, "unshare") || !strcmp(name, "setns") || (is_own_module && !strcmp(name, "syscall"));
    found->may_change_stacks |= !strncmp(name, "setrlimit", 9) || !strncmp(name, "prlimit", 7) || !strcmp(name, "sigaltstack");
    found->may_jump |= is_own_module && strstr(name, "longjmp") && strcmp(name, "_longjmp");
}

static uintptr_t entry(const ElfW(Dyn) *dynamic, int tag)
{
    while (dynamic->d_tag != DT_NULL && dynamic->d_tag != tag)
        dynamic++;
    return dynamic->d_tag == tag ? dynamic->d_un.d_val : 0;
}

/* The loader relocates these entries unless they are read-only. */
static const void *table(const ElfW(Dyn) *dynamic, int tag, uintptr_t base)
{
    uintptr_t address = entry(dynamic, tag);
    return (const void *)(address < base ? address + base : address);
}

static void note_imports(pglc_modules *found, const ElfW(Dyn) *dynamic, uintptr_t base, bool is_own_module)
{
    const ElfW(Sym) *symbols = table(dynamic, DT_SYMTAB, base);
    const char *names = table(dynamic, DT_STRTAB, base);
    const struct {
        const ElfW(Rela) *relocations;
        size_t first, bytes;
    } lists[] = {
        { table(dynamic, DT_JMPREL, base), 0, entry(dynamic, DT_PLTRELSZ) },
        { table(dynamic, DT_RELA, base), entry(dynamic, DT_RELACOUNT), entry(dynamic, DT_RELASZ) },
    };
    for (size_t list = 0; list < sizeof lists / sizeof *lists; list++)
        for (size_t i = lists[list].first; i < lists[list].bytes / sizeof(ElfW(Rela)); i++) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(lists[list].relocations[i].r_info)];
            if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL)
                note_import(found, names + symbol->st_name, is_own_module);
        }
}

static int visit(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    survey *all = argument;
    if (!all->has_begun && all->loads == module->dlpi_adds + 1)
        return 1;
    if (!all->has_begun)
        *all = (survey){ .loads = module->dlpi_adds + 1, .has_begun = true };
    const ElfW(Dyn) *dynamic = NULL;
    bool is_own_module = false;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_TLS)
            all->found.thread_local_bytes += segment->p_memsz + segment->p_align;
        else if (segment->p_type == PT_DYNAMIC)
            dynamic = (const ElfW(Dyn) *)start;
        else if (segment->p_type == PT_LOAD)
            is_own_module |= (uintptr_t)argument - start < segment->p_memsz;
    }
    if (dynamic && entry(dynamic, DT_NEEDED)) {
        all->is_dynamic = true;
        note_imports(&all->found, dynamic, module->dlpi_addr, is_own_module);
    }
    return 0;
}

pglc_modules pglc_survey_modules(void)
{
    static survey all;
    all.has_begun = false;
    dl_iterate_phdr(visit, &all);
    if (!all.is_dynamic) {
        all.found.may_need_one_thread = unshare || setns || syscall;
        all.found.may_change_stacks = setrlimit || prlimit || sigaltstack;
        all.found.may_jump = true;
    }
    return all.found;
}
