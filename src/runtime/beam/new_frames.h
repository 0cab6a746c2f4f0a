// A function makes room for its Y registers some instructions before it has set them all. Until
// then they hold what earlier calls have left, which is often a return address. All are set by the
// time that anything could look at the stack, so by the first call that leaves an aligned address.
#pragma once

#include "base/vector.h"

// From an offset in a function up to the next one's.
struct beam_span {
    u32 offset;
    u32 value;
};

typedef vector(struct beam_span) beam_spans;

// Appends spans whose values are the bytes of a frame that may not all be set yet, or else 0.
// `code` is all of a function's instructions, which begin at that offset, a multiple of 4.
void beam_find_new_frames(struct bytes code, u32 offset, beam_spans *out);
