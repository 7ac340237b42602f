#include "system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

int64_t pglc_now_ns(void)
{
    struct timespec now = { 0 };
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void *pglc_map(size_t bytes)
{
    long pages = pglc_syscall6(SYS_mmap, 0, (long)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages < 0 ? NULL : (void *)pages;
}

void *pglc_remap(void *pages, size_t bytes, size_t new_bytes)
{
    long moved = pglc_syscall(SYS_mremap, (long)pages, (long)bytes, (long)new_bytes, MREMAP_MAYMOVE);
    return moved < 0 ? NULL : (void *)moved;
}

void pglc_unmap(void *pages, size_t bytes)
{
    pglc_syscall(SYS_munmap, (long)pages, (long)bytes, 0, 0);
}

void pglc_free_text(pglc_text file)
{
    if (file.text)
        pglc_unmap(file.text, file.capacity);
}

static bool grow(pglc_text *file)
{
    enum { FIRST_BYTES = 1 << 16 };
    pglc_text larger = { NULL, file->length, file->text ? 2 * file->capacity : FIRST_BYTES };
    if (!(larger.text = pglc_map(larger.capacity)))
        return false;
    if (file->text)
        memcpy(larger.text, file->text, file->length);
    pglc_free_text(*file);
    *file = larger;
    return true;
}

pglc_text pglc_read_file(const char *path)
{
    pglc_text file = { 0 };
    long descriptor = pglc_syscall(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC | O_NONBLOCK, 0), got = 1;
    if (descriptor < 0)
        return file;
    while (got > 0 && (file.length + 1 < file.capacity || grow(&file))) {
        got = pglc_syscall(SYS_read, descriptor, (long)(file.text + file.length), (long)(file.capacity - file.length - 1), 0);
        file.length += (size_t)pglc_max(got, 0);
    }
    pglc_syscall(SYS_close, descriptor, 0, 0, 0);
    if (got == 0)
        return file;
    pglc_free_text(file);
    return (pglc_text){ 0 };
}

void pglc_read_text(const char *path, char *text, size_t capacity)
{
    long length = 0;
    long descriptor = pglc_syscall(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC | O_NONBLOCK, 0);
    if (descriptor >= 0) {
        length = pglc_syscall(SYS_read, descriptor, (long)text, (long)capacity - 1, 0);
        pglc_syscall(SYS_close, descriptor, 0, 0, 0);
    }
    text[pglc_max(length, 0)] = '\0';
}

int64_t pglc_waited_ns(void)
{
    char text[64];
    pglc_read_text("/proc/thread-self/schedstat", text, sizeof text);
    const char *second = strchr(text, ' ');
    return second ? strtol(second, NULL, 10) : 0;
}

bool pglc_caller_is_alone(void)
{
    _Alignas(struct dirent64) char entries[2048];
    long folder = pglc_syscall(SYS_openat, AT_FDCWD, (long)"/proc/self/task", O_RDONLY | O_CLOEXEC, 0), bytes, own = 0;
    while (own < 2 && (bytes = pglc_syscall(SYS_getdents64, folder, (long)entries, sizeof entries, 0)) > 0)
        for (char *at = entries; at < entries + bytes; at += ((struct dirent64 *)at)->d_reclen) {
            char path[48], name[20];
            if (((struct dirent64 *)at)->d_name[0] == '.')
                continue;
            snprintf(path, sizeof path, "/proc/self/task/%.12s/comm", ((struct dirent64 *)at)->d_name);
            pglc_read_text(path, name, sizeof name);
            bool has_ended = !name[0] && pglc_syscall(SYS_faccessat, AT_FDCWD, (long)path, 0, 0) == -ENOENT;
            own += !has_ended && strcmp(name, PGLC_WORKER_NAME "\n") != 0;
        }
    pglc_syscall(SYS_close, folder, 0, 0, 0);
    return own == 1 && bytes == 0;
}

long pglc_write_text(long descriptor, const char *text)
{
    for (long left = (long)strlen(text); left > 0;) {
        long written = pglc_syscall(SYS_write, descriptor, (long)text, left, 0);
        if (written == -EINTR)
            continue;
        if (written < 0)
            return written;
        text += written;
        left -= written;
    }
    return 0;
}

void pglc_warn(const char *format, ...)
{
    char message[400], line[sizeof message + 8];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *c = message; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = ' ';
    snprintf(line, sizeof line, "pglc: %s\n", message);
    pglc_write_text(2, line);
}
