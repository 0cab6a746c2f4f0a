// The steps of a process's JITs in user space: taken at once, or guessed now and looked up later.
#pragma once

#include "runtime/api/runtime.h"
#include "runtime/runtime_configs.h"
#include "walk/jit_step.h"

// A frame of a native stack that a JIT has stepped from.
struct stepped_frame {
    u32 index;   // Among the native frames.
    u32 runtime; // enum runtime_id
    struct managed_frame code;
};

typedef vector(struct stepped_frame) stepped_frames;
typedef vector(struct guessed_step) guessed_steps;

// One walk. Set the first six, and leave the rest zero.
struct jit_walk {
    const struct runtime_configs *configs;
    struct memory *memory; // As of the sample.
    u64 thread_pointer;
    const struct guessed_step *guesses; // Sorted.
    size_t guess_count;
    struct memory *present; // The process as it is now, or NULL.

    u32 last_runtime; // If its last step has said JIT_TO_OWN.
    u32 begun_runtime;
    union {
        struct jit_stepper common;
        u8 bytes[JIT_STEPPER_BYTES];
    } stepper;
};

bool runtime_configs_have_jit(const struct runtime_configs *configs);

// For the frame that `native` is at. Returns the runtime that has taken the step, or RUNTIME_NONE.
// `is_generated` also holds for a rule with RULE_JIT_FRAME.
u32 jit_walk_step(struct jit_walk *walk, const struct native_walk *native, bool is_generated,
                  struct jit_step *out);

// Replaces `out` with guesses for a thread that stands still at `registers`.
void jit_walk_guess(struct jit_walk *walk, const struct registers *registers, u64 stack_end,
                    guessed_steps *out);

void guessed_steps_sort(guessed_steps *guesses);
