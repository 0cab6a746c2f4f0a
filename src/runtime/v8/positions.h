// V8's tables from an offset in code to a place in the source.
#pragma once

#include "runtime/v8/internal.h"

struct source_position {
    s32 offset;   // In the script, in characters. Negative if it is not known.
    s32 inlining; // An index into the code's inlined calls. Negative in its outermost function.
};

// It holds from `code_offset` up to the next one's.
struct position_row {
    s32 code_offset;
    struct source_position position;
};

typedef vector(struct position_row) position_rows;

struct source_position source_position_unpack(u64 packed);

// These append to `out`, and leave it empty if the table is corrupt.
void positions_decode(const struct v8_name_layout *layout, struct bytes table, position_rows *out);
// Baseline code's table gives an offset in the bytecode in place of one in the script.
void positions_decode_baseline(const struct v8_file *file, struct bytes table,
                               struct bytes bytecode, position_rows *out);

struct source_position positions_find(const position_rows *rows, s64 code_offset);

// Where the call ended that returns to `trampoline` since its code was deoptimised, or -1.
// `metadata` starts with the safepoint table of Maglev's code.
s64 positions_call_before_deopt(struct bytes metadata, u32 trampoline, u32 deopt_index);
