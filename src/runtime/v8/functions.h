// What is kept of a JavaScript function: its name, its place, and the tables of its bytecode.
#pragma once

#include "runtime/v8/positions.h"
#include "runtime/v8/scripts.h"

struct v8_function {
    struct memo_item item;
    u64 cookie;
    const char *name;
    struct v8_script *script;
    s32 start, end; // In the script.
    position_rows
        positions; // By the offset in its bytecode. V8 makes them only when it needs them.
    position_rows baseline;
};

// The function of that SharedFunctionInfo, which `v8` keeps. A `cookie` of 0 takes whichever is
// there now. NULL if it is not to be had.
struct v8_function *v8_function_at(struct v8 *v8, struct v8_heap *heap, u64 shared, u64 cookie);
void v8_function_free(void *function);

// Where in its script a frame of the interpreter or of baseline code is, or -1.
s32 v8_function_offset(struct v8 *v8, struct v8_heap *heap, struct v8_function *function,
                       const struct managed_frame *frame);

struct managed_symbol v8_function_symbol(struct v8 *v8, const struct v8_function *function,
                                         s32 offset);
