// The part of a source file that a profile calls for: the functions that were sampled, and of any
// other code, such as the body of a module or a class, only the lines that were.
#pragma once

#include "analysis/profile.h"
#include "analysis/source/source_outline.h"

struct source_excerpt {
    struct buffer text; // With an empty line for each that is left out.
    vector(struct line_range) ranges;
};

// `frames` are the profile's in that file. `has_changed` says that its lines may have moved since.
void source_excerpt_make(struct source_excerpt *excerpt, const struct profile *profile,
                         const u32_vector *frames, const char *text, bool has_changed);
void source_excerpt_free(struct source_excerpt *excerpt);
