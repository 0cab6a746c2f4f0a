// native_frames MODE MILLISECONDS
//
// Spends that much CPU time in one awkward kind of frame. Each mode is the function of that name
// with `in_` before it, which main calls.
//
// native_frames alone parks threads in such frames, prints where, and ends when its input does.
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "single_step.h"

#define FRAME static __attribute__((noinline, noclone))

static volatile unsigned long sink;
static long budget_ms;

FRAME int has_time(void)
{
    if (!budget_ms)
        park();
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000 < budget_ms;
}

FRAME void spin(int rounds)
{
    while (rounds--)
        sink = sink * 3 + 1;
}

FRAME void burn(void)
{
    while (has_time())
        spin(200000);
}

FRAME void aligned_frame(int size)
{
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char *extra = alloca(size);
    aligned[0] = extra[0] = 1;
    spin(8);
    sink += aligned[0] + extra[0];
}

FRAME void switch_frame(int choice)
{
    switch (choice % 6) {
    case 0:
        spin(1);
        break;
    case 1:
        aligned_frame(choice % 256 + 1);
        break;
    case 2:
        sink ^= 5;
        break;
    case 3:
        spin(3);
        sink -= 7;
        break;
    case 4:
        sink <<= 1;
        break;
    default:
        aligned_frame(32);
        sink |= 2;
    }
    sink += choice;
}

FRAME int compare(const void *a, const void *b)
{
    switch_frame(*(const int *)a);
    return *(const int *)a - *(const int *)b;
}

// Short calls, so that many samples fall in prologues and epilogues, with libc in the middle.
FRAME void in_calls(void)
{
    int numbers[2000];
    while (has_time()) {
        for (int i = 0; i < 2000; i++)
            numbers[i] = i * 7919 % 2003;
        qsort(numbers, 2000, sizeof(int), compare);
    }
}

FRAME void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        burn();
    sink++;
}

FRAME void in_recursion(void)
{
    recurse(1000);
    sink++;
}

FRAME void in_large_frame(void)
{
    volatile char locals[64 << 10];
    for (size_t i = 0; i < sizeof(locals); i++)
        locals[i] = 1;
    burn();
    sink += locals[0];
}

FRAME void handler(int number)
{
    burn();
    sink++;
}

FRAME void interrupt(int flags)
{
    struct sigaction action = { .sa_handler = handler, .sa_flags = flags };
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    sink++;
}

FRAME void in_signal(void)
{
    interrupt(0);
    sink++;
}

FRAME void brief_handler(int number)
{
    sink++;
}

// Much of the time goes into the kernel's return from the handler.
FRAME void in_many_signals(void)
{
    signal(SIGUSR1, brief_handler);
    while (has_time())
        raise(SIGUSR1);
}

FRAME void in_alternate_stack(void)
{
    static char memory[256 << 10];
    stack_t stack = { .ss_sp = memory, .ss_size = sizeof(memory) };
    sigaltstack(&stack, NULL);
    interrupt(SA_ONSTACK);
    sink++;
}

FRAME void in_vdso(void)
{
    struct timespec now;
    while (has_time()) {
        for (int i = 0; i < 20000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

FRAME __attribute__((noreturn)) void never_returns(void)
{
    burn();
    exit(0);
}

// Its return address is the first byte of whatever comes next.
FRAME void in_noreturn(void)
{
    never_returns();
}

FRAME void in_vfork(void)
{
    while (has_time()) {
        pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        if (!child)
            _exit(0);
        waitpid(child, NULL, 0);
    }
}

FRAME void in_plt(void)
{
    static long (*stub)(long) __attribute__((aligned(64)));
    __asm__("lea labs@PLT(%%rip), %0" : "=r"(stub));
    while (has_time()) {
        // An interrupt comes at a slow instruction, or on some processors after it. So the call
        // must wait for its address, and the stub for its code.
        for (int i = 0; i < 2000; i++) {
            __asm__ volatile("clflush %0; clflush labs@PLT(%%rip); mfence" : "+m"(stub));
            sink = stub(i);
        }
    }
}

FRAME void *thread_main(void *unused)
{
    spin(20000);
    return unused;
}

FRAME void in_new_threads(void)
{
    while (has_time()) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, thread_main, NULL) == 0)
            pthread_join(thread, NULL);
    }
}

FRAME void step_calls(void)
{
    int numbers[] = { 1, 1 };
    begin_steps();
    qsort(numbers, 2, sizeof(int), compare);
    end_steps();
    sink++;
}

FRAME void step_switch(void)
{
    begin_steps();
    for (int choice = 0; choice < 6; choice++)
        switch_frame(choice);
    end_steps();
    sink++;
}

FRAME void step_vdso(void)
{
    struct timespec now;
    begin_steps();
    clock_gettime(CLOCK_MONOTONIC, &now);
    end_steps();
    sink++;
}

// No thread gets far enough into the dynamic linker to have it bind the function.
FRAME void step_lazy_binding(void)
{
    begin_steps();
    sink = labs((long)sink);
    end_steps();
    sink++;
}

FRAME void step_vfork(void)
{
    begin_steps();
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child)
        _exit(0);
    waitpid(child, NULL, 0);
    sink++;
}

FRAME void stepped_handler(int number)
{
    begin_steps();
    sink++;
}

FRAME void step_signal_return(void)
{
    signal(SIGUSR2, stepped_handler);
    raise(SIGUSR2);
    sink++;
}

static int park_all(void)
{
    alarm(300);
    sem_init(&arrived, 0, 0);
    int numbers[2] = { 0 };
    struct timespec now;
    qsort(numbers, 2, sizeof(int), compare); // These are bound before any step.
    clock_gettime(CLOCK_MONOTONIC, &now);
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child)
        _exit(0);
    waitpid(child, NULL, 0);

    printf("[");
    park_at_each_instruction("calls", step_calls, MAX_PARKED / 2);
    park_at_each_instruction("switch", step_switch, MAX_PARKED / 2);
    park_at_each_instruction("vdso", step_vdso, MAX_PARKED / 2);
    park_at_each_instruction("lazy_binding", step_lazy_binding, 40);
    park_at_each_instruction("vfork", step_vfork, MAX_PARKED / 2);
    park_at_each_instruction("signal_return", step_signal_return, MAX_PARKED / 2);
    park_thread("recursion", in_recursion, 256 << 10);
    park_thread("large_frame", in_large_frame, 256 << 10);
    park_thread("signal", in_signal, 256 << 10);
    park_thread("alternate_stack", in_alternate_stack, 256 << 10);
    park_thread("noreturn", in_noreturn, 256 << 10);
    puts("null]");
    fflush(stdout);
    return getchar() != EOF;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        { "calls", in_calls },
        { "recursion", in_recursion },
        { "large_frame", in_large_frame },
        { "signal", in_signal },
        { "alternate_stack", in_alternate_stack },
        { "many_signals", in_many_signals },
        { "vdso", in_vdso },
        { "noreturn", in_noreturn },
        { "vfork", in_vfork },
        { "plt", in_plt },
        { "new_threads", in_new_threads },
    };
    for (size_t i = 0; argc == 3 && i < sizeof(modes) / sizeof(modes[0]); i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            budget_ms = atol(argv[2]);
            modes[i].run();
            return 0;
        }
    }
    return argc == 1 ? park_all() : 2;
}
