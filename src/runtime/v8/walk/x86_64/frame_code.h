#pragma once

#include "arch/registers.h"
#include "walk/types.h"

// The interpreter keeps these in registers, and saves the offset only when it makes a call.
enum {
    V8_REGISTER_FUNCTION = X86_di,
    V8_REGISTER_BYTECODE = X86_r12,
    V8_REGISTER_BYTECODE_OFFSET = X86_r9,
};

enum { V8_PROLOGUE_REACH = 128, V8_DEOPT_EXIT_BYTES = 4, V8_CODE_ALIGNMENT = 64 };

enum { V8_AT_ENTRY = 0 }; // The return place of a function that has just been called.

#define V8_PROLOGUE 0xe5894855U // "push %rbp; mov %rsp, %rbp"

struct v8_code_around {
    u64 before;
    u64 at[2];
};

walk_inline bool v8_is_prologue(u32 code)
{
    return code == V8_PROLOGUE || code == 0xec8b4855;
}

walk_inline bool v8_is_return(u64 code)
{
    return (code & 0xfe) == 0xc2;
}

// Whether a call ends with the last of these bytes.
walk_inline bool v8_ends_with_call(u64 code)
{
    return (u8)(code >> 24) == 0xe8 || (code >> 48 & 0xf8ff) == 0xd0ff ||
           (code >> 40 & 0xf8ff) == 0x50ff || (code >> 32 & 0xf8ff) == 0x10ff ||
           (code >> 32 & 0xf8ff) == 0x50ff || (code >> 16 & 0xf8ff) == 0x90ff ||
           (code >> 48 & 0xf8ff) == 0x10ff;
}

// Whether the direct call that ends with these bytes, at `end`, goes to `target`.
walk_inline bool v8_ends_with_call_of(u64 code, u64 end, u64 target)
{
    return (u8)(code >> 24) == 0xe8 && end + (u64)((s64)code >> 32) == target;
}

// Baseline code loads its frame's size and its bytecode, and calls a builtin to build the frame.
// Returns where that call ends.
walk_inline u32 v8_baseline_prologue_size(const u8 *code)
{
    u32 call = (code[0] | 2) == 0x33 ? 12 : 15;
    u8 first = code[call];
    return call + (first == 0xe8 ? 5 : first == 0x41 ? 7 : first == 0x4d ? 10 : 13);
}

// Of the first V8_PROLOGUE_REACH bytes of a function: below which offset it has no frame.
walk_inline u32 v8_prologue_size(const u64 *start, bool is_baseline)
{
    const u8 *bytes = (const u8 *)start;
    if (is_baseline)
        return v8_baseline_prologue_size(bytes);
    u32 code = 0;
    for (u32 i = 0; i < V8_PROLOGUE_REACH; i++) {
        code = code >> 8 | (u32)bytes[i] << 24;
        if (code == V8_PROLOGUE)
            return i - 2;
    }
    return 1;
}

// For "push REGISTER; ret".
walk_inline u32 v8_pushed_register(u64 code)
{
    if ((code & 0xfff8ff) == 0xc35041)
        return V8_IN_REGISTER + X86_r8 + (code >> 8 & 7);
    if ((code & 0xffff) == 0xc351)
        return V8_IN_REGISTER + X86_cx;
    return (code & 0xffff) == 0xc353 ? V8_IN_REGISTER + X86_bx : V8_IN_FRAME;
}

// For "lea OFFSET(%rsp,COUNT,8), %rsp; push REGISTER; ret".
walk_inline u32 v8_dropping_register(u64 code)
{
    if ((code & 0xc7bffffd) != 0xc4248d48)
        return V8_IN_FRAME;
    return v8_pushed_register(code & 0x400000 ? code >> 40 : code >> 32);
}

// With its frame down, a function drops its arguments:
//
//     cmp $PARAMETERS, COUNT; jg 1f; ret $SIZE
//     1: pop REGISTER; lea (%rsp,COUNT,8), %rsp; push REGISTER; ret
walk_inline u32 v8_return_place(const struct v8_code_around *around)
{
    u64 code = around->at[0];
    if (v8_is_prologue((u32)code) || v8_is_return(code))
        return 0;
    if (v8_is_prologue((u32)(code << 8 | around->before >> 56)))
        return 8;
    u32 skipped = (code & 0xf8fffe) == 0xf88348 ? 32 : (code & 0xf8ff) == 0x5841 ? 16 : 0;
    if (!skipped && (code & 0xf8) == 0x58 && (u8)code != 0x5d)
        skipped = 8;
    u64 next = skipped ? code >> skipped | around->at[1] << (64 - skipped) : code;
    if (((u8)next == 0x7f && v8_is_return(next >> 16)) ||
        ((u16)next == 0x8f0f && v8_is_return(next >> 48)))
        return 0;
    u32 place = v8_dropping_register(next);
    if (place != V8_IN_FRAME)
        return skipped ? 0 : place;
    return v8_pushed_register(code);
}

// The first builtin is the deoptimiser's, which makes room for 16 registers of 8 or 16 bytes.
walk_inline bool v8_is_first_builtin(u64 code)
{
    return code << 8 == 0x00000080ec814800 || code << 8 == 0x00000100ec814800;
}
