// DWARF, perf, ptrace, a signal's context and machine code all number them alike: x0 to x30, then
// sp.
#pragma once

#include "arch/a64.h"

enum {
    REGISTER_RESULT = 0,
    REGISTER_SYSTEM_CALL = 8,
    REGISTER_BASE = 19,
    REGISTER_VM_PC = 28,
    REGISTER_GOROUTINE = 28,
    REGISTER_FP = A64_FP,
    REGISTER_LINK = A64_LINK,
    REGISTER_SP = A64_SP,
    REGISTER_COUNT = 32,
};

#define SCRATCH_REGISTERS ((1U << 19) - 1)

// The ABI has no red zone, but Go keeps its caller's frame pointer below the stack pointer.
enum { RED_ZONE_SIZE = 16, CALL_PUSH_SIZE = 0, USER_ADDRESS_BITS = 48 };

struct registers {
    u64 general[REGISTER_COUNT];
    u64 pc;
    u64 signature_bits; // Those below USER_ADDRESS_BITS, in a kernel with shorter addresses.
};

force_inline void registers_set_stack_top(struct registers *registers, u64 address)
{
    // Stacks lie in the upper half, and no kernel has fewer than 36 bits.
    u64 used = address | ((1ULL << 36) - 1);
    for (u32 shift = 1; shift < 32; shift *= 2)
        used |= used >> shift;
    registers->signature_bits = address ? ~used : 0;
}
