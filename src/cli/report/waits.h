// `report --by wait`, `lock` and `gil`, whose tables the summary of a recording shares.
#pragma once

#include "analysis/waits/gil_blame.h"
#include "analysis/waits/locks.h"
#include "cli/common/text_table.h"
#include "cli/report/report.h"

struct row_limit {
    u32 rows; // 0 for no limit.
    double min_percent;
};

// Whether the row at `index` is within the limit.
static inline bool row_limit_admits(struct row_limit limit, size_t index, u64 row_ns, u64 all_ns)
{
    return (!limit.rows || index < limit.rows) &&
           100 * (double)row_ns >= limit.min_percent * (double)all_ns;
}

// These write a whole report, but for the remarks that end the text. They set `report->complete`.
void report_waits(struct report *report, struct row_limit limit, bool as_json, struct output *out);
void report_locks(struct report *report, struct row_limit limit, bool as_json, struct output *out);
void report_gil(struct report *report, struct row_limit limit, bool as_json, struct output *out);

// Appends a table of the waits that held something up, and one of the idle ones. Returns the number
// of rows in both.
size_t report_add_waits(const struct profile *profile, const struct waits *waits,
                        struct row_limit limit, u32 most_idle_rows, size_t line_width,
                        struct buffer *out);

// Both append the table of the first `count` rows.
void report_add_locks(const struct profile *profile, const struct locks *locks, size_t count,
                      size_t line_width, struct buffer *out);
void report_add_gil_rows(const struct profile *profile, const struct gil_blame *blame, size_t count,
                         size_t line_width, struct buffer *out);

// Adds a cell that names a thread, with its share of something unless it has all of it.
void report_add_thread(struct columns *table, const struct profile *profile, thread_id thread,
                       u64 part, u64 whole);

// Adds the keys that say where a row waited.
void report_put_place(struct json *json, const struct profile *profile, struct wait_place place);
