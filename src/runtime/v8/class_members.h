// Finds the class of each method in a script's text. V8 itself does not record it: its stack traces
// go by the receiver, which optimised code does not keep.
#pragma once

#include "base/vector.h"

// The parameters of a function in a class's body start at `offset`. All count characters.
struct class_member {
    u32 offset;
    u32 name_offset, name_length; // Of the class.
};

typedef vector(struct class_member) class_members;

// Fills `out` in order of offset. It stays empty unless all brackets in the text are seen to match.
void class_members_find(const u16 *text, u32 length, class_members *out);
