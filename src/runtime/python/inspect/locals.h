// The variables of a Python frame. `place` is where the interpreter keeps the frame, as the walker
// gives it, and the frame's thread must stand still.
#pragma once

#include "runtime/python/internal.h"

void python_read_locals(struct runtime *runtime, struct memory *memory,
                        const struct locals_request *request, local_variables *out);

// The object in the frame's first variable, or 0.
u64 python_locals_first(const struct python *python, struct memory *memory, u64 place);
