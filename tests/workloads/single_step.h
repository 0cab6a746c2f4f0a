// Parks a thread at each instruction of a scene, and prints the stack that each has there.
//
// A thread runs its scene with the trap flag set, and stays in the handler at the first instruction
// that has no thread yet. On the way it notes each call and return, which gives its stack without
// any unwinding.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define STEP_FRAME static __attribute__((noinline, noclone))

enum { TRAP_FLAG = 0x100, LONGEST_INSTRUCTION = 15, MAX_CALLS = 32, MAX_PARKED = 1000 };

extern const char __executable_start[];

// Of the one thread that is not parked yet.
static struct trace {
    uintptr_t first_pc, pc, sp;
    uintptr_t calls[MAX_CALLS]; // Their return addresses.
    int depth;
    long tid; // Once it is parked.
} trace;

static uintptr_t parked_at[MAX_PARKED];
static int parked_count;
static sem_t arrived;

STEP_FRAME void park(void)
{
    trace.tid = syscall(SYS_gettid);
    sem_post(&arrived);
    while (trace.depth >= 0)
        pause();
}

// The steps begin where this returns to. They end at end_steps(), or at a system call.
STEP_FRAME void begin_steps(void)
{
    trace.first_pc = (uintptr_t)__builtin_return_address(0);
    raise(SIGTRAP);
    __asm__ volatile("");
}

STEP_FRAME void end_steps(void)
{
    __asm__ volatile("");
}

static void note_step(uintptr_t pc, uintptr_t sp)
{
    uintptr_t top = *(uintptr_t *)sp;
    if (trace.depth && pc == trace.calls[trace.depth - 1])
        trace.depth--;
    if (sp == trace.sp - 8 && top - trace.pc - 1 < LONGEST_INSTRUCTION && top != pc)
        trace.calls[trace.depth++] = top;
    trace.pc = pc;
    trace.sp = sp;
}

static int claim_instruction(uintptr_t pc)
{
    for (int i = 0; i < parked_count; i++) {
        if (parked_at[i] == pc)
            return 0;
    }
    parked_at[parked_count++] = pc;
    return 1;
}

STEP_FRAME void on_trap(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t pc = registers[REG_RIP];
    registers[REG_EFL] |= TRAP_FLAG;
    if (!trace.pc && pc != trace.first_pc)
        return;
    note_step(pc, registers[REG_RSP]);
    if (pc != (uintptr_t)end_steps && claim_instruction(pc))
        park();
    const unsigned char *code = (const unsigned char *)pc;
    if (pc == (uintptr_t)end_steps || (code[0] == 0x0f && code[1] == 0x05))
        registers[REG_EFL] &= ~TRAP_FLAG;
}

STEP_FRAME void *scene_thread(void *scene)
{
    ((void (*)(void))scene)();
    sem_post(&arrived);
    return NULL;
}

// Prints an element of a JSON list, with its comma, unless the thread ends without being parked.
static int park_thread(const char *name, void (*scene)(void), size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_t thread;
    trace = (struct trace){ 0 };
    if (pthread_create(&thread, &attributes, scene_thread, (void *)scene))
        _exit(1);
    sem_wait(&arrived);
    if (!trace.tid)
        return pthread_join(thread, NULL);

    uintptr_t base = (uintptr_t)__executable_start;
    printf("{\"scene\": \"%s\", \"tid\": %ld, \"offsets\": [", name, trace.tid);
    for (int i = 0; i < trace.depth; i++)
        printf("%ld, ", (long)(trace.calls[i] - 1 - base));
    if (trace.pc)
        printf("%ld", (long)(trace.pc - base));
    printf("]}, ");
    return 1;
}

static void park_at_each_instruction(const char *name, void (*scene)(void), int limit)
{
    struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };
    sigaction(SIGTRAP, &action, NULL);
    parked_count = 0;
    while (parked_count < limit && park_thread(name, scene, 48 << 10))
        continue;
}
