// `report --by wait` and `report --by gil`, whose tables the summary of a recording shares.
#pragma once

#include "analysis/waits/gil_blame.h"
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

// Both write a whole report, but for the remarks that end the text. They set `report->complete`.
void report_waits(struct report *report, struct row_limit limit, bool as_json, struct output *out);
void report_gil(struct report *report, struct row_limit limit, bool as_json, struct output *out);

// Both append the table of the first `count` rows.
void report_add_waits(const struct profile *profile, const struct waits *waits, size_t count,
                      size_t line_width, struct buffer *out);
void report_add_gil_rows(const struct profile *profile, const struct gil_blame *blame, size_t count,
                         size_t line_width, struct buffer *out);

// Adds the keys that say where a row waited.
void report_put_place(struct json *json, const struct profile *profile, struct wait_place place);
