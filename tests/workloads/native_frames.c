// native_frames MODE MILLISECONDS
//
// Spends that much CPU time in one awkward kind of frame. Each mode is the function of that name
// with `in_` before it, which main calls.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME static __attribute__((noinline, noclone))

static volatile unsigned long sink;
static long budget_ms;

FRAME int has_time(void)
{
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
    return 2;
}
