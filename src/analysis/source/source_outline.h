// Finds where a function begins and ends in a source file, without a parser: by indentation or by
// braces, as its language has it. What it cannot make out, it does not find.
#pragma once

#include "analysis/source/source_code.h"
#include "base/vector.h"

// Lines count from 1.
struct line_range {
    u32 first, last;
};

struct source_outline {
    const struct source_language *language;
    char *code;             // The text with its comments blank, and a filler in its strings.
    u32_vector line_starts; // Offsets by line, with one more for the end.
    u32 line_count;
    u64 steps_left; // A recording chooses how many look-ups there are.
};

// `path` tells the language. The text holds no NUL.
void source_outline_init(struct source_outline *outline, const char *path, const char *text);
void source_outline_free(struct source_outline *outline);

// The lines of the function `name`, which may be qualified, if its definition starts at that line,
// or has its decorators there. Those are not part of it.
bool source_outline_function(struct source_outline *outline, const char *name, u32 line,
                             struct line_range *out);

// The lines of the function or class that is defined at that line, if one is. Only for
// SYNTAX_INDENTED.
bool source_outline_definition(struct source_outline *outline, u32 line, struct line_range *out);
