// What `top` shows, whether on a screen or as plain text: a few figures and a sorted table.
#pragma once

#include "analysis/live_totals.h"

// Two shares of the latest interval, then two times since the start or the reset. Of another
// measure than time, all four are amounts.
enum { TOP_SHARE_COUNT = 2, TOP_VALUE_COUNT = 4, TOP_DEFAULT_SORT = 2 };

enum { TOP_CELL_SIZE = 48, TOP_FIGURE_MAX_COUNT = 14 };

struct top_row {
    u32 id; // A row of the totals, or a thread with 0 for all.
    const char *name;
    u64 values_ns[TOP_VALUE_COUNT];
};

struct top_table {
    struct live_totals live_totals;
    bool of_threads;
    u32 sort; // An index into the values.
    struct buffer filter;
    struct buffer measure; // Its name, once top_table_next_measure has chosen one.
    vector(struct top_row) rows;

    struct profile_counts counts_at_reset;
    struct losses losses_at_reset;
};

struct top_figure {
    const char *title;
    char value[TOP_CELL_SIZE];
    bool is_warning;
};

void top_table_open(struct top_table *table, int fd, const struct selection *selection);
void top_table_close(struct top_table *table);
void top_table_reset(struct top_table *table);

// Moves on to the recording's next measure, and starts again from its beginning.
// The next update brings the rows back.
void top_table_next_measure(struct top_table *table);

// Makes `rows` agree with the totals, the filter and the order.
void top_table_arrange(struct top_table *table);

// The titles of the values, then of the place and the name.
const char *const *top_table_titles(const struct top_table *table);

// Empty for 0.
void top_table_value(const struct top_table *table, const struct top_row *row, u32 index,
                     char out[TOP_CELL_SIZE]);

// How a value of 0 is written where no cell may be empty.
const char *top_table_zero(const struct top_table *table, u32 index);

// Both append a target's raw text. The place is a module, or a thread's process.
void top_table_add_place(const struct top_table *table, const struct top_row *row,
                         struct buffer *out);
void top_table_add_name(const struct top_table *table, const struct top_row *row,
                        struct buffer *out);
void top_table_add_thread(const struct top_table *table, thread_id thread, struct buffer *out);

// Activity, the GIL and losses. Returns how many there are.
size_t top_table_figures(const struct top_table *table,
                         struct top_figure out[TOP_FIGURE_MAX_COUNT]);

// Appends like "CPU time, bpf at 999 Hz, 0:12".
void top_table_add_session(const struct top_table *table, struct buffer *out);
