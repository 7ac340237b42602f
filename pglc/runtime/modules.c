#include "modules.h"
#include "loaded.h"

/* A static program has these only if it calls them. A dynamic one lists them as weak imports unless it does. */
#define WEAK __attribute__((weak))
WEAK int unshare(int), setns(int, int), setrlimit(int, void *), prlimit(int, int, void *, void *), sigaltstack(void *, void *);
WEAK int setcontext(const void *), swapcontext(void *, const void *);
WEAK long syscall(long, ...);

typedef struct survey {
    pglc_modules found;
    unsigned long long loads;
    bool has_begun, is_dynamic;
} survey;

static int visit(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    survey *all = argument;
    if (!all->has_begun && all->loads == module->dlpi_adds + 1)
        return 1;
    if (!all->has_begun)
        *all = (survey){ .loads = module->dlpi_adds + 1, .has_begun = true };
    pglc_modules *found = &all->found;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
        if (part->p_type == PT_TLS)
            found->thread_local_bytes += part->p_memsz + part->p_align;
    pglc_loaded it = pglc_loaded_from(module);
    all->is_dynamic |= pglc_loaded_needs(it, NULL);
    found->may_need_one_thread |= pglc_loaded_imports(it, "unshare\0setns\0");
    found->may_change_stacks |= pglc_loaded_imports(it, "setrlimit\0setrlimit64\0prlimit\0prlimit64\0sigaltstack\0");
    /* Nearly every large library calls these for something harmless. */
    if (pglc_loaded_holds(module, (uintptr_t)all)) {
        found->may_need_one_thread |= pglc_loaded_imports(it, "syscall\0");
        found->may_jump = pglc_loaded_imports(it, "longjmp\0siglongjmp\0__longjmp_chk\0");
        found->may_leave_unseen = pglc_loaded_imports(it, "setcontext\0swapcontext\0_Fork\0clone\0");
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
        all.found.may_leave_unseen = setcontext || swapcontext;
    }
    return all.found;
}
