// Where a profile's weight went, as a list of rows. A sample counts towards the self weight of one
// row, and once towards the total of each row that is on its stack, however often it is there.
#pragma once

#include "analysis/call_tree.h"

enum ranking_key {
    RANK_BY_FUNCTION,
    RANK_BY_MANAGED_FUNCTION, // A function's self time includes the native code that it calls.
    RANK_BY_OWN_FUNCTION,     // Or the libraries that it calls.
    RANK_BY_LINE,
    RANK_BY_MODULE,
    RANK_BY_THREAD,
    RANK_BY_PROCESS,
};

struct ranking_row {
    const char *name;
    u32 depth; // Only in an outline.
    // One of what it stands for, or 0. A row of a thread also has its process.
    frame_id frame;
    thread_id thread;
    process_id process;
    zone_event_id zone;
    u32 thread_count; // Of a process.
    u64 idle_weight;  // Of tasks: the part of the self weight in which they had nothing to do.
    u64 self_samples, total_samples;
    u64 self_weight, total_weight;
    double self_variance, total_variance; // Of a memory measure.
};

// All zeros is an empty one.
struct ranking {
    vector(struct ranking_row) rows;
    struct interner names;
};

// Rows are in order of self weight, then total weight, then name. Threads and processes also get a
// row if they have no sample, and one row however many of the merged files they appear in.
void ranking_build(struct ranking *ranking, const struct profile *profile, enum ranking_key key);

// One row for each label of the tree but those of roots, and one for the samples that have no
// other. The names stay the tree's.
void ranking_from_tree(struct ranking *ranking, const struct call_tree *tree,
                       const struct tables *tables);

// Whether a frame has a row under that key. Not for threads or processes.
bool ranking_has_frame(const struct profile *profile, enum ranking_key key, frame_id frame);

// Adds to its self weight, and so to its total.
void ranking_row_add(struct ranking_row *row, u64 samples, u64 weight, double variance);

void ranking_sort_by_self(struct ranking *ranking);
void ranking_sort_by_total(struct ranking *ranking);
void ranking_free(struct ranking *ranking);
