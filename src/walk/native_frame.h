// The state of a native walk, and the frames that it yields. Shared with the kernel.
#pragma once

#include "arch/step.h"
#include "walk/types.h"

enum {
    // 1,024 of a program's own frames, and room for those that start it and that it calls.
    FRAME_LIMIT = 1152,
    // An interpreter can take up to five native frames for each of its calls.
    INTERPRETER_FRAME_LIMIT = 6144,
};

struct native_frame {
    // Inside the instruction that the frame is at: a return address has had 1 taken off.
    u64 address;
    u64 sp;
};
_Static_assert(sizeof(struct native_frame) == 16, "shared with the kernel");

// The address of a frame that stands for any number of them, between two that are known.
#define MISSING_FRAMES (~1ULL)

enum native_status {
    NATIVE_MORE,
    NATIVE_ROOT,
    NATIVE_TOO_DEEP,
    NATIVE_NO_RULE,
    NATIVE_UNREADABLE,
    NATIVE_BAD_FRAME,
    NATIVE_BAD_JIT_FRAME,
};

// To start, set the registers, `known` to ALL_REGISTERS and `interrupted` to 1.
struct native_walk {
    struct registers registers;
    u32 known;       // One bit for each register whose value is this frame's.
    u32 interrupted; // The pc is the next instruction to run, and not a return address.
    u64 signal_context[REGISTER_COUNT + 1];
};
_Static_assert(sizeof(struct native_walk) == sizeof(struct registers) + 8 * (REGISTER_COUNT + 2),
               "shared with the kernel");

// The frame that the walk is at. Its address is the one to find the rule for.
walk_inline struct native_frame native_walk_frame(const struct native_walk *walk)
{
    return (struct native_frame){ walk->registers.pc - !walk->interrupted,
                                  walk->registers.general[REGISTER_SP] };
}
