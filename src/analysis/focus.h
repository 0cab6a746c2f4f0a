// What --focus, --hide, --start-at or annotate selects. Its text is a regular expression, or a row
// that was pasted from a report, which is full of characters that an expression would take for its
// own.
#pragma once

#include "analysis/profile.h"

// How far a stack has come, from its root, towards being selected.
enum focus_state {
    FOCUS_OUTSIDE,
    FOCUS_AT_CALLER, // Past the first frame of a wait's row, "handle (a.c:7) in read".
    FOCUS_INSIDE,
};

struct focus {
    char *row;           // The text, less what a report puts around a row. NULL selects all.
    vector(u8) by_frame; // Bits that say what it matches.
};

// `text` is what `option` was given, or NULL. Free it after a failure too.
must_use struct error *focus_init(struct focus *focus, const struct profile *profile,
                                  const char *option, const char *text);
void focus_free(struct focus *focus);

// For a stack that has only its root, whose label is "" under --root none.
enum focus_state focus_start(const struct focus *focus, const char *root);
enum focus_state focus_step(const struct focus *focus, enum focus_state state, frame_id recorded);

// Whether the frame itself matches.
bool focus_has_frame(const struct focus *focus, frame_id recorded);

// Whether it selects the stacks that have no frame to show.
bool focus_takes_empty(const struct focus *focus);
