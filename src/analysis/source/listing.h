// A function's source, with the weight of each line beside it.
#pragma once

#include "analysis/source/line_weights.h"

struct listing_row {
    u32 line;         // 0 for the samples that have none.
    const char *text; // NULL where the source is not to be had.
    struct line_weight weight;
};

// The part of a function that is in one file. Macros and #include can make that several.
struct listing {
    const char *path; // As recorded.
    char *found_path; // Where it was read, if that is elsewhere.
    // Why its source is not shown, as a phrase like "it was not found"; or NULL.
    const char *missing;
    // It is not certain to be what ran, though the function still starts at the same line.
    bool may_differ;
    vector(struct listing_row) rows;
    struct buffer text;
};

typedef vector(struct listing) listing_vector;

// A file that is not at its recorded path is looked for under `folders`, which end in NULL.
void listings_make(listing_vector *out, const struct profile *profile,
                   const struct sampled_function *function, const char *const *folders);
void listings_free(listing_vector *listings);
