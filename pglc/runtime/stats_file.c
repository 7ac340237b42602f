/* Lines are only ever appended while a process that uses the file is alive, which each shows by a shared lock.
 * One that starts with the file to itself begins a new run, and removes its program's earlier lines. */
#include "stats_file.h"
#include "settings.h"
#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { PATH_BYTES = 4096 };

static const char program_key[] = "\"program\": \"", process_key[] = "\"process\": \"";
static char starting_directory[PATH_BYTES];
static uint64_t program;

/* With its ID, this tells a process from any other: containers give every run the same ID. 0 if it is gone. */
static long start_time(const char *path)
{
    enum { START_TIME_FIELD = 22 };
    char status[1024];
    pglc_read_text(path, status, sizeof status);
    const char *field = strrchr(status, ')');
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? strtol(field, NULL, 10) : 0;
}

/* FNV-1a of the executable's path, which stays the same when it is rebuilt. */
static uint64_t identify_program(void)
{
    static char path[PATH_BYTES];
    long length = pglc_syscall(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)path, sizeof path);
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (long i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)path[i]) * UINT64_C(0x100000001b3);
    return hash;
}

void pglc_describe_writer(char members[PGLC_WRITER_BYTES])
{
    snprintf(members, PGLC_WRITER_BYTES, "%s%016llx\", %s%ld-%ld\"", program_key, (unsigned long long)program, process_key,
             pglc_syscall(SYS_getpid, 0, 0, 0, 0), start_time("/proc/self/stat"));
}

/* A writer that still exists has called exec, or ended a moment ago and has not yet been waited for. */
static bool is_kept(const char *line)
{
    const char *its_program = strstr(line, program_key), *its_process = strstr(line, process_key);
    if (!its_program || !its_process)
        return false;
    if (strtoull(its_program + strlen(program_key), NULL, 16) != program)
        return true;
    char path[48], *rest;
    snprintf(path, sizeof path, "/proc/%ld/stat", strtol(its_process + strlen(process_key), &rest, 10));
    long started = start_time(path);
    return started && *rest == '-' && started == strtol(rest + 1, NULL, 10);
}

static void remove_earlier_run(const char *name, long descriptor)
{
    pglc_text file = pglc_read_file(name);
    if (!file.text)
        return;
    char *kept = file.text;
    for (char *line = file.text, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (is_kept(line)) {
            *end = '\n';
            kept = (char *)memmove(kept, line, (size_t)(end + 1 - line)) + (end + 1 - line);
        }
    }
    *kept = '\0';
    if (kept != file.text + file.length && pglc_write_text(descriptor, file.text) == 0)
        pglc_syscall(SYS_ftruncate, descriptor, kept - file.text, 0, 0);
    pglc_free_text(file);
}

static bool names_descriptor(const char *name)
{
    return !strncmp(name, "/dev/std", 8) || !strncmp(name, "/dev/fd/", 8) || !strncmp(name, "/proc/", 6);
}

static bool writes_to(long descriptor, const struct stat *file)
{
    struct stat own = { 0 };
    return pglc_syscall(SYS_fstat, descriptor, (long)&own, 0, 0) == 0 && own.st_dev == file->st_dev &&
           own.st_ino == file->st_ino && (pglc_syscall(SYS_fcntl, descriptor, F_GETFL, 0, 0) & O_ACCMODE) != O_RDONLY;
}

/* The program's own descriptor for the file, or -1. Opening the file again would give it a second position. */
static long own_descriptor(long directory, const char *name)
{
    struct stat file = { 0 };
    if (pglc_syscall(SYS_newfstatat, directory, (long)name, (long)&file, 0) != 0)
        return -1;
    const long candidates[] = { 1, 2, names_descriptor(name) ? strtol(strrchr(name, '/') + 1, NULL, 10) : 1 };
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++)
        if (writes_to(candidates[i], &file))
            return candidates[i];
    return -1;
}

static long lock(long descriptor, int command, short type)
{
    return pglc_syscall(SYS_fcntl, descriptor, command, (long)&(struct flock){ .l_type = type }, 0);
}

PGLC_AT_LOAD static void join_run(void)
{
    const char *name = pglc_stats_variable();
    if (!name)
        return;
    /* The program may change directory before it exits. */
    pglc_syscall(SYS_getcwd, (long)starting_directory, sizeof starting_directory, 0, 0);
    program = identify_program();
    struct stat file = { .st_mode = S_IFREG };
    pglc_syscall(SYS_newfstatat, AT_FDCWD, (long)name, (long)&file, 0);
    if (!S_ISREG(file.st_mode) || names_descriptor(name) || own_descriptor(AT_FDCWD, name) >= 0)
        return;
    long descriptor = pglc_syscall(SYS_openat, AT_FDCWD, (long)name, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return;
    int saved_errno = errno;
    if (lock(descriptor, F_OFD_SETLK, F_WRLCK) != -EAGAIN)
        remove_earlier_run(name, descriptor);
    errno = saved_errno;
    lock(descriptor, F_OFD_SETLKW, F_RDLCK);
    /* A mapping keeps the lock until the process ends, in forked children too, and takes no descriptor. */
    pglc_syscall6(SYS_mmap, 0, 1, PROT_NONE, MAP_PRIVATE, descriptor, 0);
    pglc_syscall(SYS_close, descriptor, 0, 0, 0);
}

/* What the program has printed comes first, and no line of it is cut in two. */
static void flush(FILE *stream)
{
    if (ftrylockfile(stream) == 0) {
        fflush(stream);
        funlockfile(stream);
    }
}

long pglc_open_stats(const char *name)
{
    bool is_relative = name[0] != '/' && starting_directory[0];
    long directory = is_relative ? pglc_syscall(SYS_openat, AT_FDCWD, (long)starting_directory, O_PATH | O_CLOEXEC, 0) : AT_FDCWD;
    if (is_relative && directory < 0)
        return directory;
    long descriptor = own_descriptor(directory, name);
    if (descriptor == 1 || descriptor == 2)
        flush(descriptor == 1 ? stdout : stderr);
    descriptor = descriptor >= 0 ? pglc_syscall(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, 0, 0)
                                 : pglc_syscall(SYS_openat, directory, (long)name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (is_relative)
        pglc_syscall(SYS_close, directory, 0, 0, 0);
    return descriptor;
}
