// The tables that map a code object's instructions to lines, in all three of their formats.
#pragma once

#include "base/vector.h"

// The line of the bytecode from the previous range's end up to `end`. 0 for no line.
struct python_line_range {
    u32 end;
    u32 line;
};

typedef vector(struct python_line_range) python_line_ranges;

// Appends the ranges of a table of a python_row's `minor`, as far as it is well formed.
void python_lines_decode(u32 minor, struct bytes table, u32 first_line, python_line_ranges *out);

// The column, from 1, of the instruction that starts furthest right on the code's first line.
// Unlike the leftmost, it lies inside the code's own text in every version. 0 before 3.11.
u32 python_lines_column(u32 minor, struct bytes table);

// 0 if the offset is past the last range.
u32 python_lines_find(const struct python_line_range *ranges, size_t count, u32 offset);
