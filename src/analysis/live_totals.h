// Running totals of a recording that grows. Each weight is kept twice: for the latest interval, and
// since the start or the last reset. An update walks only the stacks of the new samples; a change
// of view, or a name that comes late, walks each distinct stack once. Rows count as in a ranking,
// and have the same names.
//
// Of `peak` and `live`, the weights are those of the blocks that are held: first of those that the
// latest interval allocated, then of all. Each update counts them anew.
#pragma once

#include "analysis/flat_profile.h"
#include "analysis/heap/sites.h"
#include "recording/tail_reader.h"

#define NO_CALLER_LABEL "[no caller]"

enum live_totals_period { LIVE_TOTALS_RECENT, LIVE_TOTALS_ALL, LIVE_TOTALS_PERIOD_COUNT };

struct live_totals_view {
    enum ranking_key key; // By function or by line.
    enum frames_shown frames;
    thread_id thread; // 0 for all.
    // Rows, each called by the next. Unless this is empty, the rows are the callers of the last,
    // and share out the weights of the first.
    u32_vector callees;
};

struct live_totals_row {
    frame_id frame; // One of those that it stands for; 0 in row 0.
    u32 name;       // In `labels`.
    bool is_line;
    u64 own_weight[LIVE_TOTALS_PERIOD_COUNT];
    u64 total_weight[LIVE_TOTALS_PERIOD_COUNT];
    u64 last_visit;
};

struct live_totals_thread {
    u64 cpu_ns[LIVE_TOTALS_PERIOD_COUNT];
    u64 gil_ns[LIVE_TOTALS_PERIOD_COUNT]; // On a CPU, holding it.
    u64 gil_wait_ns[LIVE_TOTALS_PERIOD_COUNT];
    u64 samples;
};

struct live_totals_stack {
    u64 samples; // Since the start.
    u32 lost_symbols;
};

struct live_totals {
    struct tail_reader tail_reader;
    struct profile profile;       // For labels, and the counts since the start. It has no totals.
    struct live_totals_view view; // Call live_totals_recount after a change.

    // Row 0 has the stacks with nothing to show. A row keeps its index for good.
    vector(struct live_totals_row) rows;
    vector(struct live_totals_thread) threads; // By id, whatever the view. Item 0 is their sum.
    u64 span_ns[LIVE_TOTALS_PERIOD_COUNT];
    u64 reset_ns;
    bool has_gil;

    struct map weights[LIVE_TOTALS_PERIOD_COUNT]; // Thread and stack -> weight.
    struct interner labels;
    u32_vector first_functions; // By function id: the lowest id of the same function.
    struct map row_indexes;     // That, a file and a line -> row.
    u32_vector frame_rows[2];   // By function and by line; 0 where not yet known.
    vector(struct live_totals_stack) stacks;
    u32_vector path;
    u64 visits;
    struct heap_follower heap; // Once the profile has a memory measure.
    struct allocation_sites sites;
};

// It must not move. `fd` is as for tail_reader_open. Of the selection only the spelling, the frames
// and a measure of MEASURE_TYPED count. The rows then have that type, and the threads still have
// time.
void live_totals_open(struct live_totals *live_totals, int fd, const struct selection *selection);
void live_totals_close(struct live_totals *live_totals);

// What has been written since the last call becomes the latest interval, unless that is nothing.
must_use struct error *live_totals_update(struct live_totals *live_totals);

void live_totals_recount(struct live_totals *live_totals);
void live_totals_reset(struct live_totals *live_totals);

const char *live_totals_row_name(const struct live_totals *live_totals, u32 row);
