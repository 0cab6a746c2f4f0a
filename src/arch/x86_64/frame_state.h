// What is known of a function's frame at one instruction, from following its code.
#pragma once

#include "arch/instruction.h"
#include "arch/rule.h"
#include "arch/x86_64/aligned_frame.h"

// A register whose value the caller expects back.
struct kept_register {
    s16 slot;    // The value is at CFA + this, unless this is 0.
    bool intact; // The value is in the register.
};

enum realigned_stage { NOT_REALIGNED, REALIGNED_FP_PUSHED, REALIGNED_FRAME };

// To realign the stack, gcc puts the CFA in a register, makes a frame at an unknown distance from
// it, and pushes that register. All here counts from that frame's fp, and 0 is "none".
struct realigned_frame {
    s16 stage; // enum realigned_stage
    s16 next_push;
    s16 cfa_slot;
    s16 cfa_register;
    s16 bx_slot;
};

enum { RETURN_ON_STACK = NO_REGISTER + 1 };

struct frame_state {
    // For each register with its bit in `known`: CFA = register + depth.
    s32 depths[REGISTER_COUNT];
    u16 known;
    struct kept_register fp;
    struct kept_register bx;
    struct realigned_frame realigned;
    struct aligned_frame aligned;
    u8 return_place; // RETURN_ON_STACK, a register, or NO_REGISTER.
};

struct frame_state frame_state_at_entry(void);

// In the body of a function that has a frame pointer, and of which nothing else is known.
struct frame_state frame_state_in_frame(void);

// Moves the state past the instruction.
void frame_state_step(struct frame_state *state, const struct instruction *instruction);

// Whether two paths with these states can meet in a sound function.
bool frame_state_agrees(const struct frame_state *a, const struct frame_state *b);

// Keeps what holds in both, and returns whether that changed `state`.
bool frame_state_merge(struct frame_state *state, const struct frame_state *other);

// CFA - sp, or -1 if that is not known.
s32 frame_state_depth(const struct frame_state *state);

// Whether fp points at the caller's fp, just below the return address.
bool frame_state_has_frame_pointer(const struct frame_state *state);

struct unwind_rule frame_state_rule(const struct frame_state *state);
