// Copies a stopped thread's stack without walking it, so that the thread can go on at once.
#pragma once

#include "arch/registers.h"
#include "target/memory/copied_memory.h"

struct stack_bounds {
    u64 main_top;   // Of the process's first stack.
    u64 thread_top; // 0 if unknown.
    bool is_go;     // Its calls lead from stack to stack.
};

// The top of the stack that a C library gave the thread with that thread pointer, or 0.
u64 stack_copy_thread_top(u32 tid, u64 thread_pointer);

// Adds to `out` the stack that the thread is on, and those that it came from as far as they show.
void stack_copy_take(struct copied_memory *out, u32 tid, const struct registers *registers,
                     const struct stack_bounds *bounds);
