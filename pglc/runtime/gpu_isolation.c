#include "gpu_isolation.h"
#include "system.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>

enum { STANDARD_SIGNALS = 32, LEAST_STACK_BYTES = 1 << 20 };

static _Atomic bool is_exiting;
static struct sigaction handlers[STANDARD_SIGNALS];
static char *programs_generator;

/* ISO C leaves these names to programs. The linker would bind a driver's calls to the program's own. */
static const char system_names[] = "access\0bind\0close\0connect\0dup\0fcntl\0fork\0getpid\0initstate\0ioctl\0kill\0link\0"
                                   "listen\0lseek\0mkdir\0mmap\0open\0pipe\0poll\0read\0recv\0select\0send\0setstate\0sleep\0"
                                   "socket\0stat\0syscall\0sysconf\0unlink\0usleep\0write\0";

pglc_failure pglc_name_clash(void)
{
    Dl_info program, found;
    if (!dladdr((void *)getauxval(AT_PHDR), &program))
        return NULL;
    for (const char *name = system_names; *name; name += strlen(name) + 1)
        if (dladdr(dlsym(RTLD_DEFAULT, name), &found) && found.dli_fbase == program.dli_fbase)
            return pglc_failed("the program has its own %s, which the driver would call", name);
    return NULL;
}

void *pglc_open_library(const char *name, int flags)
{
    void *(*open_library)(const char *, int);
    *(void **)&open_library = dlsym(RTLD_DEFAULT, "dlopen");
    return open_library ? open_library(name, flags) : NULL;
}

/* CUDA's runtime, static or shared, loads the driver by dlopen, and so does every interpreter. */
static int loads_libraries(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (strstr(object->dlpi_name, "/libc.so") || strstr(object->dlpi_name, "/libdl.so"))
        return false;
    uintptr_t names = 0, bytes = 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == PT_DYNAMIC)
            for (const ElfW(Dyn) *each = (void *)(object->dlpi_addr + part->p_vaddr); each->d_tag != DT_NULL; each++) {
                names = each->d_tag == DT_STRTAB ? each->d_un.d_ptr : names;
                bytes = each->d_tag == DT_STRSZ ? each->d_un.d_val : bytes;
            }
    names += names < object->dlpi_addr ? object->dlpi_addr : 0; /* a read-only table is not relocated */
    for (const char *name = (char *)names; name < (char *)names + bytes; name += strlen(name) + 1)
        if (strstr(name, "dlopen") || strstr(name, "dlmopen")) /* a linker may store one name as the end of another */
            return true;
    return false;
}

bool pglc_program_may_start_driver(void)
{
    void *cuda = getauxval(AT_BASE) ? pglc_open_library(pglc_cuda.library, RTLD_NOW | RTLD_NOLOAD) : NULL;
    return cuda ? !pglc_cuda_has_started(cuda) : dl_iterate_phdr(loads_libraries, NULL);
}

/* The runtime is linked last, so as a destructor this precedes the program's own. */
__attribute__((destructor)) static void note_exit(void) { is_exiting = true; }

bool pglc_is_exiting(void) { return is_exiting; }

bool pglc_has_stack_for_driver(void)
{
    pthread_attr_t attributes;
    size_t bytes = 0;
    if (pglc_syscall(SYS_gettid, 0, 0, 0, 0) == pglc_syscall(SYS_getpid, 0, 0, 0, 0))
        return true;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstacksize(&attributes, &bytes);
        pthread_attr_destroy(&attributes);
    }
    return bytes >= LEAST_STACK_BYTES;
}

/* By name, since the program may have a hidden function called setstate. */
static char *use_generator(char *state, size_t new_bytes)
{
    char *(*start)(unsigned, char *, size_t), *(*resume)(char *);
    *(void **)&start = dlsym(RTLD_DEFAULT, "initstate");
    *(void **)&resume = dlsym(RTLD_DEFAULT, "setstate");
    return !start || !resume || !state ? NULL : new_bytes ? start((unsigned)pglc_now_ns(), state, new_bytes) : resume(state);
}

void pglc_save_program_state(void)
{
    static int32_t drivers_generator[32];
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &handlers[number]);
    programs_generator = use_generator((char *)drivers_generator, sizeof drivers_generator);
}

void pglc_restore_program_state(void)
{
    use_generator(programs_generator, 0);
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != handlers[number].sa_handler)
            sigaction(number, &handlers[number], NULL);
    }
    atexit(note_exit); /* it then runs before whatever the driver has registered */
}
