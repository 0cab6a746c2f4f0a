// One step of the native walk through generated code that no runtime steps through.
// docs/generated-code.md says what counts as proof of a caller.
#pragma once

#include "collect/stack/code_memory.h"
#include "collect/stack/rule_cache.h"

// For the walk of one stack.
struct generated_walk {
    struct code_memory code;
    struct rule_cache *rules;
    u64 moved_sp; // That of a frame whose true stack pointer may be higher.
};

struct generated_step {
    enum native_status status;
    bool has_gap;                  // Frames may lie between the two.
    struct generated_rule lasting; // What holds for other samples too. If nothing, `line` is 0.
};

// Moves `native` to the caller, or else to the nearest outer frame that can be found.
struct generated_step generated_walk_step(struct generated_walk *walk, struct native_walk *native);
