// Hand-written code aligns its stack pointer, and saves the old one somewhere in the aligned frame.
// Nothing there is at a known distance from the CFA, so places count from where sp was aligned to.
#pragma once

#include "arch/instruction.h"

struct frame_state;

struct aligned_place {
    bool is_known;
    s32 offset;
};

// All zeros where the stack has not been aligned.
struct aligned_frame {
    struct aligned_place sp, fp; // Where they point.
    struct aligned_place link;   // The word there is CFA - link_depth.
    struct aligned_place bx;     // Where the caller's is saved.
    s32 link_depth;
};

// Completes `after`, which is `before` moved past the instruction in all other respects.
void aligned_frame_step(const struct frame_state *before, const struct instruction *instruction,
                        struct frame_state *after);

// Keeps what holds in both, and returns whether that changed `frame`.
bool aligned_frame_merge(struct aligned_frame *frame, const struct aligned_frame *other);
