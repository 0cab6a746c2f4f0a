// The lines of an iseq's bytecode.
//
// Ruby keeps an entry for each instruction where the line or the events change, and a bit for each
// word of bytecode that is set where an entry starts. The number of bits up to a position, its
// rank, is the number of its entry. The first ranks are stored as they are, in 7 bits each. A block
// of further bits starts with the rank before it, and then has the ranks before its words in 9 bits
// each.
#pragma once

#include "base/types.h"
#include "runtime/ruby/walk/types.h"

// Both are untrusted, and may be cut short.
struct ruby_lines {
    struct bytes entries, ranks;
};

// The line of a frame, or 0 if it has none.
u32 ruby_lines_find(const struct ruby_lines *lines, const struct ruby_layout *layout,
                    const struct managed_frame *frame);
