// What is known of a function's frame before one instruction. A prologue and an epilogue mirror
// each other, so the state can be moved across an instruction in either direction.
#pragma once

#include "arch/aarch64/decode.h"
#include "arch/rule.h"

enum { DEPTH_UNKNOWN = INT32_MIN, IN_REGISTER = 0 };

struct frame_state {
    s32 sp_depth, fp_depth; // CFA = register + depth.
    s32 link, fp;           // The caller's value is at CFA + this, or IN_REGISTER.
};

// As a function is entered or left.
static inline struct frame_state frame_state_outside(void)
{
    return (struct frame_state){ 0, DEPTH_UNKNOWN, IN_REGISTER, IN_REGISTER };
}

// Both are false if the way to the caller is lost. A call is taken to return. `amount` is the value
// of the register that the instruction adds to sp or takes from it, or 0 if that is not known.
bool frame_state_forward(struct frame_state *state, u32 word, s32 amount);
bool frame_state_backward(struct frame_state *state, u32 word, s32 amount);

static inline bool word_moves_sp_by_register(u32 word)
{
    return (word & 0xbfe0ffff) == 0x8b2063ff;
}

// Whether both can hold at one instruction.
bool frame_state_agrees(const struct frame_state *a, const struct frame_state *b);

struct unwind_rule frame_state_rule(const struct frame_state *state);
