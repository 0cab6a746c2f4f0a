// fibers SCENE: runs outer() in a fiber that was made as some library makes them, or under a
// return address that is corrupt.
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#include "odd_code.h"

enum { STACK_BYTES = 1 << 18, SAVED_REGISTERS = 6 };

void switch_stack(void **from, void *to);
void stop_in_assembly(void);
__asm__(".text\n"
        "switch_stack: push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
        "stop_in_assembly: and $-16, %rsp; call abort@PLT; ret\n");

struct transfer {
    void *context, *data;
};
struct transfer jump_fcontext(void *to, void *data) __attribute__((weak));
void *make_fcontext(void *top, size_t size, void (*entry)(struct transfer)) __attribute__((weak));

static void *home, *away;

static char *new_stack(void)
{
    return memset(malloc(STACK_BYTES), 0x41, STACK_BYTES);
}

static FRAME void yield(void)
{
    switch_stack(&away, home);
    KEEP_FRAME();
}

static FRAME void returns(void)
{
    outer();
    KEEP_FRAME();
}

static FRAME void yields(void)
{
    outer();
    yield();
    KEEP_FRAME();
}

static FRAME void exits(void)
{
    outer();
    _exit(0);
}

static FRAME void stop(void)
{
    _exit(0);
}

static FRAME void in_boost(struct transfer from)
{
    outer();
    jump_fcontext(from.context, NULL);
    KEEP_FRAME();
}

static void start(void (*entry)(void), uintptr_t return_address)
{
    uintptr_t *top = (uintptr_t *)(new_stack() + STACK_BYTES / 2);
    top[-1] = return_address;
    top[-2] = (uintptr_t)entry;
    switch_stack(&home, top - 2 - SAVED_REGISTERS);
}

static uintptr_t bad_address;

static FRAME void *smashed(void *unused)
{
    ((volatile uintptr_t *)__builtin_frame_address(0))[1] = bad_address;
    outer();
    _exit(0);
}

static void *(*volatile smashed_by_pointer)(void *) = smashed;

static FRAME void smashed_callee(void)
{
    ((volatile uintptr_t *)__builtin_frame_address(0))[1] = 0;
    outer();
    _exit(0);
}

static FRAME void calls_smashed(void)
{
    smashed_callee();
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
#define IS(scene) !strcmp(argv[1], scene)
    static ucontext_t before, fiber;
    pthread_t thread;
    if (IS("ucontext")) {
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){ .ss_sp = new_stack(), .ss_size = STACK_BYTES };
        fiber.uc_link = &before;
        makecontext(&fiber, returns, 0);
        swapcontext(&before, &fiber);
    }
    if (IS("boost"))
        jump_fcontext(make_fcontext(new_stack() + STACK_BYTES, STACK_BYTES, in_boost), NULL);
    if (IS("exit_function"))
        start(returns, (uintptr_t)stop);
    if (IS("exit_stub")) {
        signal(SIGABRT, (void (*)(int))stop);
        start(returns, (uintptr_t)stop_in_assembly);
    }
    if (IS("zero"))
        start(exits, 0);
    if (IS("garbage"))
        start(yields, 0xdeaddeaddeaddead);

    if (IS("smashed_in_fiber"))
        start(calls_smashed, 0);
    if (IS("smashed_with_function"))
        bad_address = (uintptr_t)returns;
    if (IS("smashed") || IS("smashed_with_function"))
        smashed_by_pointer(NULL);
    if (IS("smashed_thread") && !pthread_create(&thread, NULL, smashed, NULL))
        pthread_join(thread, NULL);
    return 0;
}
