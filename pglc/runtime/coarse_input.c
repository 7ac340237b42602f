#include "coarse_input.h"
#include "loaded.h"
#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { TABLE_BYTES = 1 << 24 };

int64_t pglc_input_read;
static char *table;
static int64_t first, made;
static FILE *file; /* the one that this round reads, once it has */
static void *known_function;
static bool is_sealed;

bool pglc_start_input(void)
{
    first = pglc_input_read;
    made = is_sealed = 0;
    file = NULL;
    return (table || (table = pglc_map(TABLE_BYTES))) && pglc_caller_is_alone();
}

/* A pipe or a terminal may wait for the program's answers, and cannot be wound back. Nor can a character that ungetc
 * has changed, which glibc keeps apart. */
static bool may_read_ahead(FILE *stream)
{
    struct stat status;
    const long descriptor = stream ? fileno(stream) : -1;
    return descriptor >= 0 && !feof(stream) && !ferror(stream) && !stream->_IO_backup_base &&
           (pglc_syscall(SYS_fcntl, descriptor, F_GETFL, 0, 0) & O_ACCMODE) == O_RDONLY &&
           pglc_syscall(SYS_fstat, descriptor, (long)&status, 0, 0) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           fseeko(stream, 0, SEEK_CUR) == 0;
}

static bool reads_all(void *function, int32_t kind, const char *format, int64_t count, int64_t *to)
{
    if (kind == PGLC_FREAD)
        return ((size_t (*)(void *, size_t, size_t, FILE *))function)(to, 1, (size_t)count, file) == (size_t)count;
#define PLACES to, to + 1, to + 2, to + 3, to + 4, to + 5, to + 6, to + 7
    if (kind == PGLC_SCANF)
        return ((int (*)(const char *, ...))function)(format, PLACES) == count;
    return ((int (*)(FILE *, const char *, ...))function)(file, format, PLACES) == count;
}

const pglc_input *pglc_read_ahead(int64_t read, void *function, int32_t kind, FILE *stream, const char *format, int64_t count)
{
    static const pglc_input none;
    const uint64_t at = (uint64_t)read - (uint64_t)first, data = kind == PGLC_FREAD ? (uint64_t)count : 8 * (uint64_t)count;
    if (at < (uint64_t)made)
        return (pglc_input *)(table + at);
    if (is_sealed)
        return &none;
    stream = kind == PGLC_SCANF ? stdin : stream;
    if (function != known_function && pglc_is_in_library((uintptr_t)function, "libc.so.6\0"))
        known_function = function;
    file = file || !may_read_ahead(stream) ? file : stream;
    if ((is_sealed = !file || stream != file || function != known_function || data > TABLE_BYTES / 2 || made >= TABLE_BYTES / 4))
        return &none;
    pglc_input *own = (pglc_input *)(table + made);
    *own = (pglc_input){ .position = ftello(file) };
    made += (int64_t)(sizeof *own + data + 15) & -16;
    errno = 0;
    is_sealed = !reads_all(function, kind, format, count, (int64_t *)(own + 1)) || errno || feof(file);
    own->bytes = is_sealed ? 0 : table + made - (char *)own;
    return own;
}

void pglc_seal_input(void) { is_sealed = true; }

void pglc_wind_back(void)
{
    if (file && pglc_input_read - first < made) {
        clearerr(file);
        fseeko(file, ((pglc_input *)(table + (pglc_input_read - first)))->position, SEEK_SET);
    }
    file = NULL;
}

void pglc_free_input(void)
{
    if (table)
        pglc_unmap(table, TABLE_BYTES);
    table = NULL;
}
