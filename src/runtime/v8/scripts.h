// What is kept of a script's text: its lines, the classes of its methods, and its source map.
#pragma once

#include "runtime/v8/heap.h"

struct v8_script;

// The texts last as long as the script.
struct script_place {
    const char *file, *short_file;
    u32 revision;
    u32 line, column; // From 1 on. Both are 0 if they are not known.
    bool is_mapped;   // Whether a source map has led to it.
};

// That of a function, which `v8` keeps. NULL if it cannot be read.
struct v8_script *v8_script_of(struct v8 *v8, struct v8_heap *heap,
                               const struct v8_identity *function);
void v8_script_free(void *script);

// An `offset` counts characters, and is negative if it is not known.
struct script_place v8_script_place(struct v8 *v8, struct v8_script *script, s32 offset);
// The name of the class with a method whose parameters start there, or "".
const char *v8_script_class_at(const struct v8_script *script, s32 offset);
