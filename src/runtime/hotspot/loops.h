// The loops of a compiled method, from its machine code.
#pragma once

#include "base/vector.h"

// Offsets in the code. The end is that of the branch back to the start.
struct loop {
    s32 start, end;
};

typedef vector(struct loop) loops;

// Appends those that hold a safepoint poll, which is the last bytecode of a loop in the source.
// `places` has the offsets of the polls and of the ends of calls, in order.
void hotspot_find_loops(struct bytes code, const u32_vector *places, loops *out);
