// The loop of the Python walk in user space.
#pragma once

#include "base/vector.h"
#include "runtime/python/walk/types.h"
#include "target/memory/memory.h"

// All zeros is an empty one.
struct python_stack {
    vector(struct python_frame) frames; // Innermost first.
    struct python_outcome outcome;
    u64 known_state;    // The hint for this thread's next walk.
    u64_vector *places; // If set, it gets for each frame where the interpreter keeps it.
};

// Replaces the contents of `out`. The thread must stand still in `memory`.
void python_walker_run(struct python_stack *out, struct memory *memory,
                       const struct python_process *process, const struct python_thread *thread);
