#pragma once

#include "arch/step.h"
#include "walk/types.h"

enum {
    // In the interpreter.
    HOTSPOT_BCP_REGISTER = X86_r13,
    // While a method is entered.
    HOTSPOT_RETURN_REGISTER = X86_ax,
    // While an interpreted method is left.
    HOTSPOT_EXIT_SP_REGISTER = X86_bx,
    HOTSPOT_EXIT_RETURN_REGISTER = X86_r13,

    HOTSPOT_CALL_STUB_BEFORE = 256, // Bytes of the call stub around its return address.
    HOTSPOT_CALL_STUB_AFTER = 128,
    HOTSPOT_CALL_STUB_FRAME = 96,
};

// An interrupted instruction starts at `next`.
struct code_around {
    u8 before[8];
    u8 next[16];
};

// A return address points to `next`.
struct code_at_return {
    u8 before[16];
    u8 next[8];
};

walk_inline u32 code_u32(const u8 *code)
{
    return code[0] | (u32)code[1] << 8 | (u32)code[2] << 16 | (u32)code[3] << 24;
}

walk_inline u32 code_starts(const u8 *code, u32 bytes, u32 count)
{
    return (code_u32(code) & ~0U >> 8 * (4 - count)) == bytes;
}

// The tests below use no branches, each of which the verifier would have to follow.

// A compiled frame is aligned to 16 bytes, so this holds where it is not built yet or taken down
// again, or where a word has been pushed for a moment.
walk_inline bool hotspot_is_off_alignment(u64 sp)
{
    return sp & 8;
}

// There, whether the code only checks for a safepoint and returns, or is about to build the frame.
walk_inline bool hotspot_code_lacks_frame(const struct code_around *code)
{
    const u8 *next = code->next;
    u32 returns = (next[0] == 0xc3) | (next[3] == 0xc3) | (next[6] == 0xc3) | (next[10] == 0xc3) |
                  (next[11] == 0xc3) | (next[13] == 0xc3) | (next[14] == 0xc3);
    u32 has_left = (code->before[7] == 0x5d) | (code->before[7] == 0xc9);
    u32 bangs_stack = code_starts(next, 0x248489, 3) & (next[6] == 0xff);
    return returns | has_left | bangs_stack | (next[0] == 0x55);
}

// With an aligned stack, whether the frame has only the caller's frame pointer.
walk_inline bool hotspot_code_has_only_fp(const struct code_around *code)
{
    u32 links = code_starts(code->next, 0xec8b48, 3);
    u32 grows = code_starts(code->next, 0xec8348, 3) | code_starts(code->next, 0xec8148, 3);
    u32 has_pushed = code->before[7] == 0x55;
    u32 has_linked = code_starts(code->before + 4, 0xec8b4855, 4);
    return (code->next[0] == 0x5d) | (has_pushed & (links | grows)) | (has_linked & grows);
}

// C2 may make room for the whole frame first.
walk_inline bool hotspot_code_saves_fp(const struct code_around *code, u32 frame_size)
{
    return (code_starts(code->next, 0x246c8948, 4) & (code->next[4] + 16U == frame_size)) |
           (code_starts(code->next, 0x24ac8948, 4) & (code_u32(code->next + 4) + 16 == frame_size));
}

walk_inline bool hotspot_code_has_left(const struct code_around *code)
{
    return code->before[7] == 0xc9;
}

// Whether a call has just returned to the interpreter, which is about to set the stack pointer.
walk_inline bool hotspot_code_resumes(const struct code_around *code)
{
    return code_starts(code->next, 0xf0658b48, 4) | code_starts(code->next, 0xf04d8b48, 4) |
           code_starts(code->before + 4, 0xf04d8b48, 4) | code_starts(code->next, 0xf045c748, 4);
}

// Whether the return address is in its register, and the top of the stack is about to get it.
walk_inline bool hotspot_code_stores_return(const struct code_around *code)
{
    return code_starts(code->next, 0x24048948, 4) | (code->next[0] == 0x50);
}

// The bytes that the caller has pushed for this call, as C1 does for a check of types.
walk_inline u32 hotspot_pushed_for_call(const struct code_at_return *call)
{
    u32 first = call->next[0] == 0x41, second = first + 1 + (call->next[first + 1] == 0x41);
    return ((call->next[first] >> 3 == 0xb) & (call->next[second] >> 3 == 0xb)) * 16;
}

// Where the call before `pc` goes: 0 if there is none, and 1 if it is through a register.
walk_inline u64 hotspot_call_target(const struct code_at_return *call, u64 pc)
{
    const u8 *end = call->before + sizeof(call->before);
    if (code_starts(end - 13, 0xba49, 2) & code_starts(end - 4, 0xd2ff4100 | end[-4], 4))
        return code_u32(end - 11) | (u64)code_u32(end - 7) << 32;
    if (end[-5] == 0xe8)
        return pc + (u64)(s64)(s32)code_u32(end - 4);
    return (end[-2] == 0xff) & ((end[-1] & 0xf8) == 0xd0);
}

walk_inline nearby_code hotspot_nearby_code(const struct code_around *code)
{
    return code_u32((const u8 *)code + sizeof(code->before) - NEARBY_CODE_BEFORE);
}

// Whether the interpreter has set the frame pointer, and not yet filled the slots below it.
walk_inline bool hotspot_code_has_just_linked(const struct code_around *code)
{
    return false;
}

// For the stack pointer that an interpreted frame had at its call of a method: whether that call
// is not the one that has led here.
walk_inline bool hotspot_call_is_elsewhere(u64 call_sp, u64 sp)
{
    enum { SLACK = 32 }; // The return address and alignment.
    return call_sp - sp + SLACK > 2 * SLACK;
}
