/* Finds out whether the program can read the floating-point exception flags.
 *
 * The program is the executable, the object that holds this runtime, whatever needs or could have opened that
 * object, and the libraries that the first two name or open themselves. Libraries further off, such as libquadmath
 * under a BLAS, test the flags only for their own arithmetic. */
#include "float_state.h"
#include "loaded.h"

_Atomic bool pglc_has_flag_reader, pglc_may_open_flag_reader;

/* A static link has these only if something else calls them. Being weak, they do not count as imports.
 * Clearing the flags shows that something will read them, even if it is not loaded yet. */
#define READERS(X)                                                                    \
    X(fetestexcept) X(fegetexceptflag) X(fegetenv) X(feholdexcept) X(feupdateenv)     \
    X(feclearexcept)                                                                  \
    X(__ieee_exceptions_MOD_ieee_get_flag) X(__ieee_exceptions_MOD_ieee_get_status) /* gfortran's */
#define DECLARATION(name) extern void pglc_##name(void) __asm__(#name) __attribute__((weak));
#define ADDRESS(name) pglc_##name,
#define NAME(name) #name "\0"
READERS(DECLARATION)
static void (*const readers[])(void) = { READERS(ADDRESS) };

#pragma weak dl_iterate_phdr

typedef struct search {
    pglc_loaded executable, own;
    bool is_past_own;
    size_t seen;
} search;

static bool is_own(const struct dl_phdr_info *info) { return pglc_loaded_holds(info, (uintptr_t)&pglc_has_flag_reader); }

static int find_own(struct dl_phdr_info *info, size_t size, void *own)
{
    (void)size;
    *(pglc_loaded *)own = pglc_loaded_from(info);
    return is_own(info);
}

static int find_user(struct dl_phdr_info *info, size_t size, void *library)
{
    (void)size;
    return pglc_loaded_needs(pglc_loaded_from(info), ((const pglc_loaded *)library)->name);
}

static bool reads_flags(const struct dl_phdr_info *info)
{
    static const pglc_note_header mark = PGLC_FLAGS_NOTE;
    return pglc_loaded_imports(pglc_loaded_from(info), READERS(NAME)) || pglc_loaded_has_note(info, &mark);
}

static int find_reader(struct dl_phdr_info *info, size_t size, void *state)
{
    (void)size;
    search *so_far = state;
    const pglc_loaded it = pglc_loaded_from(info);
    const bool is_main = !so_far->seen++ || is_own(info), is_user = pglc_loaded_needs(it, so_far->own.name);
    if (so_far->seen == 1)
        so_far->executable = it;
    so_far->is_past_own |= is_own(info);
    if ((is_own(info) || is_user) && pglc_loaded_imports(it, "dlopen\0"))
        pglc_may_open_flag_reader = true;
    if (!(is_main || pglc_loaded_needs(so_far->executable, it.name) || pglc_loaded_needs(so_far->own, it.name) ||
          is_user || (!so_far->is_past_own && pglc_loaded_imports(it, "dlopen\0"))))
        return 0;
    for (size_t i = 0; is_main && i < sizeof readers / sizeof *readers; i++)
        if (readers[i] && pglc_loaded_holds(info, (uintptr_t)readers[i]))
            return 1;
    return reads_flags(info);
}

PGLC_AT_LOAD static void look_for_readers(void)
{
    search state = { 0 };
    if (dl_iterate_phdr && dl_iterate_phdr(find_own, &state.own))
        pglc_has_flag_reader = dl_iterate_phdr(find_reader, &state);
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

/* A library that no other needs was opened by name. */
static int find_opened_reader(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    pglc_loaded it = pglc_loaded_from(info);
    return reads_flags(info) && !dl_iterate_phdr(find_user, &it);
}

/* Only one thread looks at a time, so no handler or forked child waits for the loader's lock on our account. */
bool pglc_has_opened_flag_reader(void)
{
    static _Atomic bool is_looking;
    static unsigned long long examined;
    if (atomic_exchange(&is_looking, true))
        return pglc_has_flag_reader;
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads != examined && dl_iterate_phdr(find_opened_reader, NULL))
        pglc_has_flag_reader = true;
    examined = loads;
    atomic_store_explicit(&is_looking, false, memory_order_release);
    return pglc_has_flag_reader;
}
