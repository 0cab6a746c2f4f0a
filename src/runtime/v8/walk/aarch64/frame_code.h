#pragma once

#include "arch/step.h"
#include "walk/types.h"

// The interpreter keeps these in registers, and saves the offset only when it makes a call.
enum { V8_REGISTER_FUNCTION = 1, V8_REGISTER_BYTECODE = 20, V8_REGISTER_BYTECODE_OFFSET = 19 };

enum { V8_PROLOGUE_REACH = 128, V8_DEOPT_EXIT_BYTES = 4, V8_CODE_ALIGNMENT = 32 };

// The return place of a function that has just been called.
enum { V8_AT_ENTRY = V8_IN_REGISTER + REGISTER_LINK };

enum { V8_EPILOGUE_WORDS = 12 };

struct v8_code_around {
    u32 before[V8_EPILOGUE_WORDS];
    u32 at;
};

// Whether a call ends with the last of these bytes.
walk_inline bool v8_ends_with_call(u64 code)
{
    return word_ends_in_call(code);
}

// Whether the direct call that ends with these bytes, at `end`, goes to `target`.
walk_inline bool v8_ends_with_call_of(u64 code, u64 end, u64 target)
{
    u32 word = (u32)(code >> 32);
    return a64_is_bl(word) && a64_far_target(word, end - A64_BYTES) == target;
}

// These three keep their branches from the verifier's view of the loops below.
walk_shared int v8_note_link(u32 size, u32 word, u32 index)
{
    return (int)(a64_sets_fp_from_sp(word) ? index * A64_BYTES + 1 : size);
}

walk_shared int v8_is_down_after(u32 is_down, u32 word)
{
    return a64_pops_record(word) || (is_down && a64_goes_on(word) && !a64_sets_fp_from_sp(word));
}

walk_shared int v8_place_at(u32 is_down, u32 word)
{
    bool builds = a64_pushes_record(word) || a64_sets_fp_from_sp(word);
    return is_down || builds || a64_is_ret(word) ? V8_AT_ENTRY : V8_IN_FRAME;
}

// Of the first V8_PROLOGUE_REACH bytes of a function: below which offset it has no frame.
walk_inline u32 v8_prologue_size(const u64 *start, bool is_baseline)
{
    const u32 *words = (const u32 *)start;
    u32 size = 1;
    for (u32 i = V8_PROLOGUE_REACH / A64_BYTES; i--;)
        size = (u32)v8_note_link(size, words[i], i);
    return size;
}

// With its frame down, a function drops its arguments, and then returns or jumps on.
walk_inline u32 v8_return_place(const struct v8_code_around *around)
{
    u32 is_down = 0;
    for (u32 i = 0; i < V8_EPILOGUE_WORDS; i++)
        is_down = (u32)v8_is_down_after(is_down, around->before[i]);
    return (u32)v8_place_at(is_down, around->at);
}

// The first builtin is the deoptimiser's, which begins by pushing two pairs of double registers.
walk_inline bool v8_is_first_builtin(u64 code)
{
    return (code & 0xffff83e0ffff83e0) == 0x6d0103e06dbe03e0;
}
