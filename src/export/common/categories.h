// What a viewer colours frames by: their kind, and for a runtime's frames their language.
#pragma once

#include "base/map.h"
#include "recording/language.h"

enum { LANGUAGE_COLOURS = 5 }; // A format's palette has this many. Further languages share them.

struct category {
    enum function_kind kind;
    // For FUNCTION_MANAGED alone.
    struct language language;
    u32 colour; // Below LANGUAGE_COLOURS.
};

struct categories {
    // In the order of the kinds, with the recording's languages, if any, as FUNCTION_MANAGED.
    vector(struct category) list;
    struct map languages; // string_id -> index into `list`.
};

void categories_build(struct categories *categories, const struct tables *tables);
void categories_free(struct categories *categories);

// The index into `list`, for a function of those tables or one of any other kind than managed.
u32 categories_find(const struct categories *categories, struct function_row function);
