#pragma once

#include "arch/step.h"
#include "walk/types.h"

enum {
    HOTSPOT_BCP_REGISTER = 22, // In the interpreter.
    HOTSPOT_THREAD_REGISTER = 28,

    HOTSPOT_CALL_STUB_BEFORE = 256, // Bytes of the call stub around its return address.
    HOTSPOT_CALL_STUB_AFTER = 192,
    HOTSPOT_CALL_STUB_FRAME = 208,

    HOTSPOT_WORDS_BEFORE = 16,
};

// An interrupted instruction starts at `next`.
struct code_around {
    u32 before[HOTSPOT_WORDS_BEFORE];
    u32 next[2];
};

// A return address points to `next`.
struct code_at_return {
    u32 before[4];
    u32 next[1];
};

// The processor itself keeps the stack aligned.
walk_inline bool hotspot_is_off_alignment(u64 sp)
{
    return false;
}

walk_inline u32 hotspot_last_word(const struct code_around *code)
{
    return code->before[HOTSPOT_WORDS_BEFORE - 1];
}

// Whether a stub's frame is down again.
walk_inline bool hotspot_code_has_only_fp(const struct code_around *code)
{
    return a64_is_ret(code->next[0]) | a64_is_br(code->next[0]) | a64_pops_record(code->next[0]);
}

walk_inline nearby_code hotspot_nearby_code(const struct code_around *code)
{
    return (u64)code->next[0] << 32 | hotspot_last_word(code);
}

// Whether the interpreter has set the frame pointer, and not yet filled the slots below it.
walk_inline bool hotspot_code_has_just_linked(const struct code_around *code)
{
    return a64_sets_fp_from_sp(hotspot_last_word(code)) ||
           a64_sets_fp_from_sp(code->before[HOTSPOT_WORDS_BEFORE - 2]);
}

// The interpreter has its operands apart from the stack pointer. It notes their top only when it
// calls a method.
walk_inline bool hotspot_call_is_elsewhere(u64 call_sp, u64 sp)
{
    return true;
}

// The bytes that the caller has pushed for this call, as C2 does for a call of native code and C1
// for a check of types.
walk_inline u32 hotspot_pushed_for_call(const struct code_at_return *call)
{
    bool pops_pair = (call->next[0] & 0xffff83e0) == 0xa8c103e0;
    return (call->next[0] == 0x910043ff || pops_pair) * 16; // add sp, sp, #16
}

// Where the call before `pc` goes: 0 if there is none, and 1 if it is through a pointer.
walk_inline u64 hotspot_call_target(const struct code_at_return *call, u64 pc)
{
    const u32 *words = call->before;
    if (a64_is_bl(words[3]))
        return a64_far_target(words[3], pc - A64_BYTES);
    if (!a64_is_blr(words[3]))
        return 0;
    if (a64_is_adrp(words[1]) && a64_is_sum(words[2]))
        return a64_address(words[1], pc - 3 * A64_BYTES) + (u32)a64_addend(words[2]);
    if (words[0] >> 21 == 0x694 && words[1] >> 21 == 0x795 && words[2] >> 21 == 0x796) // mov, movk
        return (u16)(words[0] >> 5) | (u64)(u16)(words[1] >> 5) << 16 |
               (u64)(u16)(words[2] >> 5) << 32;
    return 1;
}
