// What each line of some functions weighs in a profile.
#pragma once

#include "analysis/profile.h"

// A line's self weight includes what has no line of its own in the function's language: the native
// code that a managed function calls, and what was inlined into a native one.
struct line_weight {
    u64 self_samples, total_samples;
    u64 self, total;
};

struct sampled_line {
    string_id file; // Both are 0 for the samples that have no line.
    u32 line;
    frame_id frame; // One that is there.
    struct line_weight weight;
};

struct sampled_function {
    function_id function;
    process_id process; // One that ran it.
    struct line_weight weight;
    vector(struct sampled_line) lines; // By file, then by line; none comes last.
};

typedef vector(struct sampled_function) sampled_functions;

// Finds the functions that have samples and are called `name`, with or without their class or
// namespace. If there are none, `name` is taken as --focus takes it. The heaviest comes first. Free
// `out` after a failure too.
must_use struct error *line_weights_find(const struct profile *profile, const char *name,
                                         sampled_functions *out);
void line_weights_free(sampled_functions *functions);
