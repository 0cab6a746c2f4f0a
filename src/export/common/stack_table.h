// The frames and stacks that a profile's samples use, numbered densely from 1 as the formats want
// them, callers first. An empty stack becomes the one frame "[no frames]", so that it counts.
#pragma once

#include "analysis/profile.h"

enum stack_detail {
    DETAIL_LABELS, // Frames of a function that are spelled alike are one, and none is inlined.
    DETAIL_FULL,   // Native lines and inlining are kept.
};

struct table_frame {
    function_id function;
    string_id file;
    u32 line;
    u32 host; // The frame that this one is inlined into, or 0.
};

struct table_stack {
    u32 parent;
    u32 frame;
};

struct stack_table {
    const struct profile *profile;
    // Row 0 of each is all zeros.
    vector(struct table_frame) frames;
    vector(struct table_stack) stacks;
    u32_vector recorded_frames; // By frame: one of the recording's that it stands for.
    u32_vector by_stack_id;     // What a sample's stack became; 0 for a stack that is not used.
};

void stack_table_build(struct stack_table *table, const struct profile *profile,
                       enum stack_detail detail);
void stack_table_free(struct stack_table *table);

// Replaces the contents of `out` with the stack's frames, root first.
void stack_table_frames(const struct stack_table *table, u32 stack, u32_vector *out);

struct function_row stack_table_function(const struct stack_table *table, u32 frame);

// As in JSON: "native", "kernel" and so on, or its language.
const char *stack_table_kind(const struct stack_table *table, u32 frame);

// The function's name, and no more unless another function has it too.
const char *stack_table_name(const struct stack_table *table, u32 frame);

// The frame's spelling, which replaces the contents of `scratch`.
const char *stack_table_label(const struct stack_table *table, u32 frame, struct buffer *scratch);
