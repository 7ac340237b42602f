/* Finds out at load time whether the program can read the floating-point exception flags.
 *
 * The program is the executable, the object that holds this runtime, whatever needs or could have opened that
 * object, and the libraries that the first two name themselves. Libraries further off, such as libquadmath
 * under a BLAS, test the flags only for their own arithmetic. */
#include "float_state.h"
#include "loaded.h"

bool pglc_flags_are_read;

/* A static link has these only if something else calls them. Being weak, they do not count as imports. */
#define READERS(X)                                                                    \
    X(fetestexcept) X(fegetexceptflag) X(fegetenv) X(feholdexcept) X(feupdateenv)     \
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

static bool is_own(const struct dl_phdr_info *info) { return pglc_loaded_holds(info, (uintptr_t)&pglc_flags_are_read); }

static int find_own(struct dl_phdr_info *info, size_t size, void *own)
{
    (void)size;
    *(pglc_loaded *)own = pglc_loaded_from(info);
    return is_own(info);
}

static int find_reader(struct dl_phdr_info *info, size_t size, void *state)
{
    (void)size;
    search *so_far = state;
    const pglc_loaded it = pglc_loaded_from(info);
    const bool is_main = !so_far->seen++ || is_own(info);
    if (so_far->seen == 1)
        so_far->executable = it;
    so_far->is_past_own |= is_own(info);
    if (!(is_main || pglc_loaded_needs(so_far->executable, it.name) || pglc_loaded_needs(so_far->own, it.name) ||
          pglc_loaded_needs(it, so_far->own.name) || (!so_far->is_past_own && pglc_loaded_imports(it, "dlopen\0"))))
        return 0;
    for (size_t i = 0; is_main && i < sizeof readers / sizeof *readers; i++)
        if (readers[i] && pglc_loaded_holds(info, (uintptr_t)readers[i]))
            return 1;
    static const pglc_note_header mark = PGLC_FLAGS_NOTE;
    return pglc_loaded_imports(it, READERS(NAME)) || pglc_loaded_has_note(info, &mark);
}

PGLC_AT_LOAD static void look_for_readers(void)
{
    search state = { 0 };
    if (dl_iterate_phdr && dl_iterate_phdr(find_own, &state.own))
        pglc_flags_are_read = dl_iterate_phdr(find_reader, &state);
}
