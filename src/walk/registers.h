// What the walk knows of the processor: x86-64, with registers numbered as in DWARF.
#pragma once

#include "walk/types.h"

enum {
    REGISTER_BX = 3,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_COUNT = 16,
};

struct registers {
    u64 general[REGISTER_COUNT];
    u64 pc;
};

// A function may keep data this far below the stack pointer.
#define RED_ZONE_SIZE 128

// Where the kernel saves a register, from the stack pointer at the signal trampoline.
walk_inline u32 signal_context_offset(u32 number)
{
    // One digit per register, lowest first: its place among the ucontext's general registers.
    return 40 + 8 * (u32)(0x76543210fa89becdULL >> 4 * number & 0xf);
}

#define SIGNAL_CONTEXT_PC_OFFSET (40 + 8 * 16)
