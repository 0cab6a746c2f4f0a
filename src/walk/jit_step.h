// A runtime that keeps its frames on the native stack, as a JIT does, takes part in the native
// walk: for a frame in its code it finds the caller, and says what runs there. Shared with the
// kernel.
//
// Such a runtime NAME supplies a `struct NAME_stepper` that starts with a `struct jit_stepper`, and
// three freestanding functions over the walk port. `own` is the runtime's part of its config.
//
//     void NAME_steps_begin(struct NAME_stepper *, port, own);
//     void NAME_step(struct NAME_stepper *, port, own, const struct native_walk *,
//                    enum jit_origin, struct jit_step *out);
//     enum return_fit NAME_may_return_to(const struct NAME_stepper *, own, u64 word);
//
// `begin` comes before each run of steps. The state is at first all zeros. In the kernel it lasts
// from sample to sample, of any process, so what it remembers must be filed under `image`. A step
// finds `out` all zeros. For `may_return_to`, see jit_guess.h.
#pragma once

#include "walk/managed.h"

#ifdef __bpf__
enum { JIT_STEPPER_BYTES = 64 << 10, JIT_CACHE_SLOTS = 1024 };
#else
enum { JIT_STEPPER_BYTES = 4 << 10, JIT_CACHE_SLOTS = 16 };
#endif

// The caller of `begin` sets these.
struct jit_stepper {
    u64 image;          // Differs for each program in each process. Never 0.
    u64 moment;         // Differs for each sample. Never 0.
    u64 thread_pointer; // 0 if unknown.
};

// Why the runtime is asked about a frame.
enum jit_origin {
    JIT_FROM_NATIVE, // It is in generated code, or its rule has RULE_JIT_FRAME.
    JIT_FROM_OWN,    // The last step has said JIT_TO_OWN.
    JIT_FROM_GUESS,  // It may be anything, or nothing. A wrong answer does no harm.
    JIT_FROM_PAST,   // The stack is a copy, and all else is read now: see `has_lasting_code`.
};

enum jit_verdict {
    JIT_NOT_MINE,
    JIT_TO_OWN,    // The caller is in the runtime's code too.
    JIT_TO_NATIVE, // It need not be.
    JIT_BROKEN,    // The frame is the runtime's, and its caller cannot be told.
    JIT_IN_COPY,   // No step is taken: the code is a copy of that at `pc`, where the walk goes on.
    JIT_AGAIN,     // It needs more work than one call may do. The next has the same arguments.
};

enum jit_step_flag {
    JIT_USED_FP = 1,               // The step holds only for the frame pointer that it was given.
    JIT_CALLER_LACKS_FP = 2,       // `fp` is not known.
    JIT_CALLER_INTERRUPTED = 4,    // `pc` is the next instruction to run, and no return address.
    JIT_CALLER_ON_OTHER_STACK = 8, // So `sp` need not have grown.
    JIT_FIXED_SIZE = 16, // The frame has that size wherever it is, and ends with `fp` and `pc`.
};

struct jit_step {
    // A MANAGED_CODE, for the runtime's `symbolize`. With an `id` of 0 the frame is named as any
    // other at its address. Or a MANAGED_MISSING.
    struct managed_frame code;
    u64 pc, sp, fp; // The caller's.
    u32 verdict;    // enum jit_verdict
    u32 flags;      // enum jit_step_flag
};
_Static_assert(sizeof(struct jit_step) == 56, "shared with the kernel");

// What a runtime's `may_return_to` says of a word, without reading memory.
enum return_fit {
    RETURN_NEVER,
    RETURN_WITH_FP, // It is worth a step only with a likely frame pointer.
    RETURN_ALWAYS,  // Also with none: the step does not need one, or finds it.
    // For code that keeps in the frame pointer an address outside the thread's stack.
    RETURN_WITH_FOREIGN_FP,
    RETURN_IS_FOREIGN_FP, // The word is no return address, but may be such a pointer that was
                          // saved.
};

struct guessed_step {
    u64 pc, sp, fp; // What the step was given.
    u32 runtime;    // enum runtime_id
    u32 reserved;
    struct jit_step step;
};
_Static_assert(sizeof(struct guessed_step) == 88, "shared with the kernel");

walk_inline bool native_walk_knows(const struct native_walk *walk, u32 number)
{
    return walk->known >> number & 1;
}

// Moves the walk to the caller. The verdict is not JIT_NOT_MINE.
walk_inline enum native_status jit_step_apply(struct native_walk *walk, const struct jit_step *step)
{
    u64 *general = walk->registers.general;
    if (step->verdict == JIT_IN_COPY) {
        walk->registers.pc = step->pc;
        return NATIVE_MORE;
    }
    bool is_outward = step->sp >= general[REGISTER_SP] + !walk->interrupted ||
                      step->flags & JIT_CALLER_ON_OTHER_STACK;
    if (step->verdict == JIT_BROKEN || !is_outward || !step->pc)
        return NATIVE_BAD_JIT_FRAME;
    walk->registers.pc = step->pc;
    general[REGISTER_SP] = step->sp;
    general[REGISTER_FP] = step->fp;
    walk->known = 1U << REGISTER_SP | (u32) !(step->flags & JIT_CALLER_LACKS_FP) << REGISTER_FP;
    walk->interrupted = (step->flags & JIT_CALLER_INTERRUPTED) != 0;
    return NATIVE_MORE;
}
