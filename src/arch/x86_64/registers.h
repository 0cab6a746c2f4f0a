// What the walk knows of the processor: x86-64, with registers numbered as in DWARF.
#pragma once

#include "walk/types.h"

enum {
    REGISTER_AX = 0,
    REGISTER_BX = 3,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_COUNT = 16,
};

// One bit for each register that a function need not preserve.
#define SCRATCH_REGISTERS 0x0f37U

struct registers {
    u64 general[REGISTER_COUNT];
    u64 pc;
};

// A function may keep data this far below the stack pointer.
#define RED_ZONE_SIZE 128

// At the signal trampoline, the address of the thread's signal stack lies this far above sp.
#define SIGNAL_STACK_OFFSET 16

// At the signal trampoline, the interrupted registers and then the pc lie this far above sp.
#define SIGNAL_CONTEXT_OFFSET 40

// A register's place among them.
walk_inline u32 signal_context_index(u32 number)
{
    return (u32)(0x76543210fa89becdULL >> 4 * number & 0xf); // One digit each, lowest first.
}
