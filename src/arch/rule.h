// An unwind rule says how to get from one native frame to its caller. The CFA, or canonical frame
// address, is the caller's stack pointer.
//
// All registers are known in the innermost frame and in one that a signal interrupted. In the
// others the walk keeps the stack pointer, the frame pointer and the base pointer, and for one more
// frame the scratch registers. A function without a frame passes on all that is known.
#pragma once

#include "base/types.h"

enum rule_kind {
    RULE_NONE,          // No information, or none that fits a rule: the stack is cut here.
    RULE_ROOT,          // The outermost frame of its thread.
    RULE_OFFSET,        // CFA = register + cfa_offset
    RULE_DEREF,         // CFA = *(register + cfa_offset) + cfa_addend
    RULE_PLT,           // CFA = sp + cfa_offset + rule_plt_addend()
    RULE_SIGNAL,        // The signal trampoline: the interrupted registers lie above sp.
    RULE_FRAME_POINTER, // fp points at the caller's fp and the return address.
    RULE_INDEXED,       // CFA = *(sp + cfa_offset + 8 * register) + cfa_addend
};

enum rule_flag {
    RULE_JIT_FRAME = 1 << 15,    // The process's JITs are asked first: see walk/jit_step.h.
    RULE_RETURN_IN_REGISTER = 1, // `return_offset` is its number. A link register is one.
    RULE_SAVED_FROM_FP = 2,      // `fp_offset` and `base_offset` count from fp, not from the CFA.
    RULE_FP_SAVED = 4,           // Without _SAVED or _LOST, the register is unchanged.
    RULE_FP_LOST = 8,
    RULE_BASE_SAVED = 16,
    RULE_BASE_LOST = 32,
    RULE_OTHER_STACK = 64,  // The caller may be on another stack, so the CFA need not be above sp.
    RULE_AFTER_CLONE = 128, // With a zero result this is the new thread, and its outermost frame.
    RULE_INJECTED_CALL = 256, // The caller made no call: it was interrupted at the return address.
                              // Its link register, if any, is 16 bytes below the CFA.
};

// Fields that the kind does not use are zero, so that equal rules are equal bytes. RULE_PLT and
// RULE_FRAME_POINTER imply some of them: see rule_expand().
struct unwind_rule {
    u8 kind; // enum rule_kind
    u8 cfa_register;
    u16 flags; // enum rule_flag
    s32 cfa_offset;
    s16 cfa_addend;
    s16 return_offset; // The return address is at CFA + this.
    s16 fp_offset;     // The caller's value is at CFA + this.
    s16 base_offset;
};
_Static_assert(sizeof(struct unwind_rule) == 16, "shared with the kernel");
