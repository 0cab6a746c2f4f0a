#pragma once

#include "base/inline.h"
#include "base/types.h"

// The one table of register orders. Its columns: the number in DWARF, the member of struct
// saved_registers, the bit in perf's masks, the word in a signal's context, and the number in
// machine code. tests/arch checks the last four against the kernel's headers and the assembler.
// clang-format off
#define EACH_REGISTER(X)     \
    X( 0, ax,   0, 13,  0)   \
    X( 1, dx,   3, 12,  2)   \
    X( 2, cx,   2, 14,  1)   \
    X( 3, bx,   1, 11,  3)   \
    X( 4, si,   4,  9,  6)   \
    X( 5, di,   5,  8,  7)   \
    X( 6, bp,   6, 10,  5)   \
    X( 7, sp,   7, 15,  4)   \
    X( 8, r8,  16,  0,  8)   \
    X( 9, r9,  17,  1,  9)   \
    X(10, r10, 18,  2, 10)   \
    X(11, r11, 19,  3, 11)   \
    X(12, r12, 20,  4, 12)   \
    X(13, r13, 21,  5, 13)   \
    X(14, r14, 22,  6, 14)   \
    X(15, r15, 23,  7, 15)
// clang-format on

#define NAME_REGISTER(dwarf, name, perf, signal, encoding) X86_##name = (dwarf),
enum { EACH_REGISTER(NAME_REGISTER) };
#undef NAME_REGISTER

enum {
    REGISTER_RESULT = X86_ax,
    REGISTER_BASE = X86_bx,
    REGISTER_FP = X86_bp,
    REGISTER_SP = X86_sp,
    REGISTER_VM_PC = X86_r15,
    REGISTER_GOROUTINE = X86_r14,
    REGISTER_COUNT = 16,
    REGISTER_LINK = REGISTER_COUNT,
};

#define SCRATCH_REGISTERS                                                                      \
    (1U << X86_ax | 1U << X86_dx | 1U << X86_cx | 1U << X86_si | 1U << X86_di | 1U << X86_r8 | \
     1U << X86_r9 | 1U << X86_r10 | 1U << X86_r11)

enum { RED_ZONE_SIZE = 128, CALL_PUSH_SIZE = 8, USER_ADDRESS_BITS = 47 };

struct registers {
    u64 general[REGISTER_COUNT];
    u64 pc;
};

force_inline void registers_set_stack_top(struct registers *registers, u64 address)
{
}
