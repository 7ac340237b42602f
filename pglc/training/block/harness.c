/* Times unrolled basic blocks, each in a confined child process. See profiler.py for the other side.
 *
 * A request on stdin is two bodies, each a 32-bit size and that many bytes. The reply on stdout is a `struct reply`.
 * There is no libc, and the image is linked high, so the addresses that a block makes up are nearly all free.
 * The build defines SAMPLES, REPEATS, CHAIN_CYCLES, BODY_BYTES and the INITIAL_ values.
 */
typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long u64;

enum { PAGE = 4096, MAX_PAGES = 24, TIME_LIMIT_MICROSECONDS = 250000 };
enum { MEASURED, BAD_ADDRESS, TOO_MANY_PAGES, NOT_CONFINED };
enum {
    SYS_read = 0, SYS_write = 1, SYS_mmap = 9, SYS_mprotect = 10, SYS_rt_sigaction = 13, SYS_rt_sigreturn = 15,
    SYS_close = 3, SYS_setitimer = 38, SYS_fork = 57, SYS_wait4 = 61, SYS_sigaltstack = 131, SYS_prctl = 157,
    SYS_arch_prctl = 158, SYS_exit_group = 231, SYS_seccomp = 317
};

struct sample { u32 nothing, chain, crowding, body[2]; }; /* in time-stamp ticks */
struct reply { u32 wait_status; struct sample samples[SAMPLES]; };

static long sys(long number, u64 a, u64 b, u64 c, u64 d, u64 e) {
    register u64 r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static _Noreturn void leave(int status) {
    for (;;) sys(SYS_exit_group, status, 0, 0, 0, 0);
}

#define TEXT(x) #x
#define NUMBER(x) TEXT(x)

/* run_N runs body N, REPEATS times over, from the same registers. The fences keep the repeats from overlapping. */
__asm__(
    ".macro routine n\n"
    ".text\n.p2align 6\n"
    "run_\\n:\n"
    "  .irp r, rbx, rbp, r12, r13, r14, r15\n push %\\r\n .endr\n"
    "  mov %rsp, saved_stack(%rip)\n"
    "  movl $" NUMBER(REPEATS) ", remaining(%rip)\n"
    "1:\n"
    "  .irp r, eax, ebx, ecx, edx, esi, edi, r8d, r9d, r10d, r11d, r12d, r13d, r14d, r15d\n"
    "    mov $" NUMBER(INITIAL_VALUE) ", %\\r\n"
    "  .endr\n"
    "  mov $" NUMBER(INITIAL_FRAME_POINTER) ", %ebp\n"
    "  mov $" NUMBER(INITIAL_STACK_POINTER) ", %esp\n"
    "  lfence\n"
    "  jmp bodies + \\n * " NUMBER(BODY_BYTES) "\n"
    "resume_\\n:\n"
    "  lfence\n"
    "  decl remaining(%rip)\n"
    "  jnz 1b\n"
    "  mov saved_stack(%rip), %rsp\n"
    "  cld\n"
    "  .irp r, r15, r14, r13, r12, rbp, rbx\n pop %\\r\n .endr\n"
    "  ret\n"
    ".endm\n"
    "routine 0\nroutine 1\n"
    "return_from_signal:\n mov $15, %eax\n syscall\n"
    ".globl _start\n_start:\n call serve\n"
    ".bss\n.p2align 12\n"
    "bodies: .skip 2 * " NUMBER(BODY_BYTES) "\n"
    ".skip 3072\n" /* away from the page offsets that blocks use most */
    "saved_stack: .skip 8\nremaining: .skip 8\n"
    ".text\n");

#pragma GCC visibility push(hidden)
extern u8 bodies[2][BODY_BYTES];
void run_0(void), run_1(void), resume_0(void), resume_1(void), return_from_signal(void);
#pragma GCC visibility pop

static u64 *pages[MAX_PAGES];
static volatile int page_count;

static void fill(u64 *page) {
    u64 words = PAGE / 8;
    __asm__ volatile("rep stosq" : "+D"(page), "+c"(words) : "a"((u64)INITIAL_VALUE) : "memory");
}

/* Each page is its own memory: AMD's L1 cache misses when two addresses share one physical line. */
static void on_fault(int signal, u64 *info) {
    enum { SEGV_MAPERR = 1, READ_WRITE = 3, PRIVATE_ANONYMOUS_NOREPLACE = 0x100022 };
    (void)signal;
    u64 page = info[2] & -(u64)PAGE;
    if ((u32)info[1] != SEGV_MAPERR || page == 0) leave(BAD_ADDRESS);
    if (page_count == MAX_PAGES) leave(TOO_MANY_PAGES);
    if ((u64)sys(SYS_mmap, page, PAGE, READ_WRITE, PRIVATE_ANONYMOUS_NOREPLACE, -1) != page) leave(BAD_ADDRESS);
    fill(pages[page_count++] = (u64 *)page);
}

/* Afterwards the process has no files, a limit on its time, and three system calls. */
static void confine(void) {
    static u8 signal_stack[1 << 16];
    enum { SIGSEGV = 11, SIGINFO_ONSTACK_RESTORER = 0x0c000004, READ_EXECUTE = 5, ITIMER_PROF = 2 };
    enum { ARCH_SET_FS = 0x1002, PR_SET_DUMPABLE = 4, PR_SET_NO_NEW_PRIVS = 38, SET_MODE_FILTER = 1 };
    enum { SPEC_ALLOW = 4 }; /* or some kernels would stop loads from passing stores, and change the times */
    enum { LOAD = 0x20, JUMP_IF_EQUAL = 0x15, RETURN = 0x06, ALLOW = 0x7fff0000 };
    static const struct { unsigned short code; u8 yes, no; u32 operand; } filter[] = {
        {LOAD, 0, 0, 4},
        {JUMP_IF_EQUAL, 0, 4, 0xc000003e}, /* the x86-64 calling convention */
        {LOAD, 0, 0, 0},
        {JUMP_IF_EQUAL, 3, 0, SYS_mmap},
        {JUMP_IF_EQUAL, 2, 0, SYS_rt_sigreturn},
        {JUMP_IF_EQUAL, 1, 0, SYS_exit_group},
        {RETURN, 0, 0, 0x80000000}, /* kill the process */
        {RETURN, 0, 0, ALLOW},
    };
    u64 program[] = {sizeof filter / sizeof *filter, (u64)filter};
    u64 stack[] = {(u64)signal_stack, 0, sizeof signal_stack};
    u64 action[] = {(u64)on_fault, SIGINFO_ONSTACK_RESTORER, (u64)return_from_signal, 0};
    u64 timer[] = {0, 0, 0, TIME_LIMIT_MICROSECONDS};
    for (int file = 0; file < 3; file++) sys(SYS_close, file, 0, 0, 0, 0);
    if (sys(SYS_mprotect, (u64)bodies, sizeof bodies, READ_EXECUTE, 0, 0)
        || sys(SYS_sigaltstack, (u64)stack, 0, 0, 0, 0)
        || sys(SYS_rt_sigaction, SIGSEGV, (u64)action, 0, 8, 0)
        || sys(SYS_arch_prctl, ARCH_SET_FS, 2 * INITIAL_VALUE, 0, 0, 0)
        || sys(SYS_setitimer, ITIMER_PROF, (u64)timer, 0, 0, 0)
        || sys(SYS_prctl, PR_SET_DUMPABLE, 0, 0, 0, 0)
        || sys(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        || sys(SYS_seccomp, SET_MODE_FILTER, SPEC_ALLOW, (u64)program, 0, 0))
        leave(NOT_CONFINED);
}

static void nothing(void) {}

/* CHAIN_CYCLES additions, each waiting for the last: the clock's speed, with no performance counter. */
static void chain(void) {
    u64 value = 1, trips = CHAIN_CYCLES / 32;
    __asm__ volatile(".p2align 6\n1: .rept 32\n add %0, %0\n .endr\n dec %1\n jnz 1b" : "+r"(value), "+r"(trips));
}

/* As wide as the core, so it slows down whenever another hardware thread shares the core. */
static void crowding(void) {
    u64 trips = 512;
    __asm__ volatile(".p2align 6\n1: .rept 94\n nopl (%%rax)\n .endr\n dec %0\n jnz 1b" : "+r"(trips));
}

static __attribute__((noinline)) u32 ticks(void (*volatile routine)(void)) {
    u32 start, end;
    __asm__ volatile("lfence\n rdtsc\n lfence" : "=a"(start) : : "rdx", "memory");
    routine();
    __asm__ volatile("lfence\n rdtsc" : "=a"(end) : : "rdx", "memory");
    return end - start;
}

static u32 time_body(void (*run)(void)) {
    static const u32 no_denormals = 0x9fc0;
    for (int page = 0; page < page_count; page++) fill(pages[page]);
    __asm__ volatile("ldmxcsr %0" : : "m"(no_denormals));
#ifdef __AVX__
    __asm__ volatile("vzeroall");
#endif
#ifdef __AVX512F__
    __asm__ volatile(".irp k, 1, 2, 3, 4, 5, 6, 7\n kxnorw %k0, %k0, %k\\k\n .endr");
#endif
    return ticks(run);
}

static _Noreturn void measure(struct reply *reply) {
    confine();
    for (struct sample *sample = reply->samples; sample < reply->samples + SAMPLES; sample++) {
        sample->nothing = ticks(nothing);
        sample->chain = ticks(chain);
        sample->crowding = ticks(crowding);
        sample->body[0] = time_body(run_0);
        sample->body[1] = time_body(run_1);
    }
    leave(MEASURED);
}

static void transfer(long call, int file, void *buffer, u64 size) {
    for (long done; size; size -= done, buffer = (u8 *)buffer + done)
        if ((done = sys(call, file, (u64)buffer, size, 0, 0)) <= 0) leave(done < 0);
}

static void read_body(u8 *body, void (*resume)(void)) {
    u32 size;
    transfer(SYS_read, 0, &size, sizeof size);
    if (size > BODY_BYTES - 5) leave(1);
    transfer(SYS_read, 0, body, size);
    u32 jump = (u64)resume - (u64)(body + size + 5);
    body[size] = 0xe9;
    __builtin_memcpy(body + size + 1, &jump, sizeof jump);
}

__attribute__((used)) static _Noreturn void serve(void) {
    enum { READ_WRITE = 3, SHARED_ANONYMOUS = 0x21 };
    struct reply *reply = (struct reply *)sys(SYS_mmap, 0, sizeof *reply, READ_WRITE, SHARED_ANONYMOUS, -1);
    for (;;) {
        read_body(bodies[0], resume_0);
        read_body(bodies[1], resume_1);
        long child = sys(SYS_fork, 0, 0, 0, 0, 0);
        if (child == 0) measure(reply);
        if (child < 0 || sys(SYS_wait4, child, (u64)&reply->wait_status, 0, 0, 0) != child) leave(1);
        transfer(SYS_write, 1, reply, sizeof *reply);
    }
}
