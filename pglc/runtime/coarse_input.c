#include "coarse_input.h"
#include "loaded.h"
#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { TABLE_BYTES = 1 << 24, LONGEST_LINE = 1 << 20 };

int64_t pglc_input_read;
static char *table;
static int64_t first, made;
static int64_t position; /* of the file, or less than 0 if the library must be asked */
static FILE *file; /* the one that this round reads, once it has */
static void *known_function;
static bool is_sealed;

bool pglc_start_input(void)
{
    first = pglc_input_read;
    made = is_sealed = 0;
    file = NULL, position = -1;
    return (table || (table = pglc_map(TABLE_BYTES))) && pglc_caller_is_alone();
}

/* A pipe or a terminal may wait for the program's answers, and cannot be wound back. Nor can a character that ungetc
 * has changed, which glibc keeps apart. */
static bool may_read_ahead(FILE *stream)
{
    struct stat status;
    const long descriptor = stream ? fileno(stream) : -1;
    return descriptor >= 0 && !feof(stream) && !ferror(stream) && !stream->_IO_backup_base && stream->_mode <= 0 &&
           (pglc_syscall(SYS_fcntl, descriptor, F_GETFL, 0, 0) & O_ACCMODE) == O_RDONLY &&
           pglc_syscall(SYS_fstat, descriptor, (long)&status, 0, 0) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           fseeko(stream, 0, SEEK_CUR) == 0;
}

/* A line that fills the buffer is whole for fgets, while getline would make the buffer larger. */
static int64_t read_line(int32_t kind, int64_t size, int64_t *to)
{
    char *line = (char *)(to + 1);
    int64_t length = 0, last = 0;
    while (length < pglc_min(size - 1, LONGEST_LINE) && last != '\n' && (last = getc_unlocked(file)) != EOF)
        line[length++] = (char)last;
    line[*to = length] = 0, position += length;
    return last == '\n' || (kind == PGLC_FGETS && length && length == size - 1) ? length + 9 : -1;
}

/* Returns the bytes that it has stored, or -1 unless the call has got all that it asked for. */
static int64_t read_all(void *function, int32_t kind, const char *format, int64_t count, int64_t *to)
{
    if (kind == PGLC_FGETS || kind == PGLC_GETLINE)
        return read_line(kind, count, to);
    if (kind == PGLC_GETC || kind == PGLC_GETCHAR)
        return position++, (*to = getc_unlocked(file)) != EOF ? 8 : -1;
    position = -1;
    if (kind == PGLC_FREAD)
        return ((size_t (*)(void *, size_t, size_t, FILE *))function)(to, 1, (size_t)count, file) == (size_t)count ? count : -1;
#define PLACES to, to + 1, to + 2, to + 3, to + 4, to + 5, to + 6, to + 7
    if (kind == PGLC_SCANF)
        return ((int (*)(const char *, ...))function)(format, PLACES) == count ? 8 * count : -1;
    return ((int (*)(FILE *, const char *, ...))function)(file, format, PLACES) == count ? 8 * count : -1;
}

const pglc_input *pglc_read_ahead(int64_t read, void *function, int32_t kind, FILE *stream, const char *format, int64_t count)
{
    static const pglc_input none;
    const uint64_t at = (uint64_t)read - (uint64_t)first;
    if (at < (uint64_t)made)
        return (pglc_input *)(table + at);
    if (is_sealed)
        return &none;
    stream = kind == PGLC_SCANF || kind == PGLC_GETCHAR ? stdin : stream;
    if (function != known_function && pglc_is_in_library((uintptr_t)function, "libc.so.6\0"))
        known_function = function;
    file = file || !may_read_ahead(stream) ? file : stream;
    const bool is_too_large = kind == PGLC_FREAD && (uint64_t)count > TABLE_BYTES / 2;
    if ((is_sealed = !file || stream != file || function != known_function || is_too_large || made >= TABLE_BYTES / 4))
        return &none;
    pglc_input *own = (pglc_input *)(table + made);
    *own = (pglc_input){ .position = position = position < 0 ? ftello(file) : position };
    errno = 0;
    const int64_t data = read_all(function, kind, format, count, (int64_t *)(own + 1));
    made += ((int64_t)sizeof *own + data + 15) & -16;
    is_sealed = data < 0 || errno || feof(file);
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
