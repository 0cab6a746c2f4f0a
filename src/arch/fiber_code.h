// Tells the code at the bottom of a fiber's stack: see collect/stack/fiber_root.h.
#pragma once

#include "arch/code.h"

// Whether a function, by its unwind data, ends just before that address.
struct function_ends {
    bool (*is_at)(void *context, u64 elf_addr);
    void *context;
};

// Whether the code from `elf_addr` on has no use for a return address: it gives up its stack at
// once, or each path loops, stops the program, or has switched stacks before it returns. False
// where that takes more than `budget` instructions to show.
bool fiber_code_never_returns(const struct code_segment *code, u64 elf_addr,
                              struct function_ends ends, u32 budget);

// Whether any bytes near the function look like a direct call of it.
bool fiber_code_is_called(const struct code_segment *code, u64 elf_addr);

// Whether the function, or one within a few calls of it, switches to another stack.
bool fiber_code_switches(const struct code_segment *code, u64 elf_addr, struct function_ends ends);
