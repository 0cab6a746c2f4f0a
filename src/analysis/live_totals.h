// Running totals of a recording that grows. Each time is kept twice: for the latest interval, and
// since the start or the last reset. An update walks only the stacks of the new samples; a change
// of view, or a name that comes late, walks each distinct stack once. Rows count as in a ranking,
// and have the same names.
#pragma once

#include "analysis/flat_profile.h"
#include "recording/tail_reader.h"

#define NO_CALLER_LABEL "[no caller]"

enum tally_period { TALLY_RECENT, TALLY_ALL, TALLY_PERIOD_COUNT };

struct tally_view {
    enum ranking_key key; // By function or by line.
    enum frames_shown frames;
    thread_id thread; // 0 for all.
    // Rows, each called by the next. Unless this is empty, the rows are the callers of the last,
    // and share out the times of the first.
    u32_vector callees;
};

struct tally_row {
    frame_id frame; // One of those that it stands for; 0 in row 0.
    u32 name;       // In `labels`.
    bool is_line;
    u64 own_ns[TALLY_PERIOD_COUNT];
    u64 total_ns[TALLY_PERIOD_COUNT];
    u64 last_visit;
};

struct tally_thread {
    u64 cpu_ns[TALLY_PERIOD_COUNT];
    u64 gil_ns[TALLY_PERIOD_COUNT]; // On a CPU, holding it.
    u64 gil_wait_ns[TALLY_PERIOD_COUNT];
    u64 samples;
};

struct tally_stack {
    u64 samples; // Since the start.
    u32 lost_symbols;
};

struct tally {
    struct follower follower;
    struct profile profile; // For labels, and the counts since the start. It has no totals.
    struct tally_view view; // Call tally_recount after a change.

    // Row 0 has the stacks with nothing to show. A row keeps its index for good.
    vector(struct tally_row) rows;
    vector(struct tally_thread) threads; // By id, whatever the view. Item 0 is their sum.
    u64 span_ns[TALLY_PERIOD_COUNT];
    u64 reset_ns;
    bool has_gil;

    struct map weights[TALLY_PERIOD_COUNT]; // Thread and stack -> time.
    struct interner labels;
    u32_vector first_functions; // By function id: the lowest id of the same function.
    struct map row_indexes;     // That, a file and a line -> row.
    u32_vector frame_rows[2];   // By function and by line; 0 where not yet known.
    vector(struct tally_stack) stacks;
    u32_vector path;
    u64 visits;
};

// `fd` is as for follower_open. Of the selection only the spelling and the frames count.
void tally_open(struct tally *tally, int fd, const struct selection *selection);
void tally_close(struct tally *tally);

// What has been written since the last call becomes the latest interval, unless that is nothing.
must_use struct error *tally_update(struct tally *tally);

void tally_recount(struct tally *tally);
void tally_reset(struct tally *tally);

const char *tally_row_name(const struct tally *tally, u32 row);
