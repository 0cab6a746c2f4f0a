// The variables of a Python frame. `place` is where the interpreter keeps the frame, as the walker
// gives it, and the frame's thread must stand still.
#pragma once

#include "base/interner.h"
#include "runtime/python/python.h"

struct python_local {
    const char *name;
    const char *value; // As python_value_show() gives it.
    u64 address;
    bool is_argument;
};

typedef vector(struct python_local) python_locals;

// Appends those that are bound, in the code's own order. The texts are kept in `texts`.
void python_locals_read(const struct python *python, struct memory *memory, u64 code, u64 place,
                        size_t value_limit, struct interner *texts, python_locals *out);

// The object in the frame's first variable, or 0.
u64 python_locals_first(const struct python *python, struct memory *memory, u64 place);
