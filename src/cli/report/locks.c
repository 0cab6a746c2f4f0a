// stackline report --by lock
#include "base/scope.h"
#include "base/text.h"
#include "cli/report/function_tables.h"
#include "cli/report/waits.h"
#include "cli/report/weights.h"

enum { WAITERS_SHOWN = 3 };

// The caller frees it. A lock has no name of its own, so it is known by where it is waited for
// most.
static char *name_of(const struct lock_row *row)
{
    return row->address ? text_format("lock 0x%lx at %s", row->address, row->waiters->where)
                        : text_format("lock at %s", row->waiters->where);
}

static function_id holder_function(const struct profile *profile, const struct lock_row *row)
{
    return profile->tables->frames.items[row->holder_frame].function;
}

static void add_lock(struct columns *table, const struct profile *profile,
                     const struct locks *locks, const struct lock_row *row)
{
    weight_add_cells(table, UNIT_NANOSECONDS, row->weight, locks->weight);
    if (row->holder)
        report_add_thread(table, profile, row->holder, row->holder_weight, row->weight);
    else
        columns_add(table, "unknown");
    scoped(buffer_free) struct buffer text = { 0 };
    buffer_printf(&text, row->address ? "lock 0x%lx" : "lock", row->address);
    if (row->holder_frame) {
        buffer_add_text(&text, ", held in ");
        profile_line_label(profile, row->holder_frame, &text);
    }
    table_add_name(table, "", buffer_text(&text));

    size_t count = min_u64(row->waiter_count, WAITERS_SHOWN);
    for (size_t i = 0; i < count; i++) {
        const struct lock_waiter *waiter = &row->waiters[i];
        weight_add_cells(table, UNIT_NANOSECONDS, waiter->weight, locks->weight);
        columns_add(table, "%s", "");
        table_add_name(table, i + 1 < count ? "|- " : "`- ", waiter->where);
    }
}

void report_add_locks(const struct profile *profile, const struct locks *locks, size_t count,
                      size_t line_width, struct buffer *out)
{
    scoped(columns_free) struct columns table = columns_new("rrll", line_width);
    columns_add_titles(&table, "|Waited|Held by|Lock, then where it was waited for");
    for (size_t i = 0; i < count; i++)
        add_lock(&table, profile, locks, &locks->rows.items[i]);
    columns_print(&table, out);
}

static void put_waiters(struct json *json, const struct profile *profile,
                        const struct lock_row *row)
{
    json_key(json, "waiters");
    json_begin_array(json);
    for (size_t i = 0; i < row->waiter_count; i++) {
        json_begin_object(json);
        report_put_place(json, profile, row->waiters[i].place);
        json_put_seconds(json, "total_s", row->waiters[i].weight);
        json_put_uint(json, "threads", row->waiters[i].thread_count);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_row(struct json *json, const struct profile *profile, const struct lock_row *row)
{
    const struct recording *recording = profile->recording;
    scoped(memory_free) char *name = name_of(row);
    json_begin_object(json);
    json_put_text(json, "name", name);
    json_key(json, "address");
    if (row->address)
        json_uint(json, row->address);
    else
        json_null(json);
    json_put_uint(json, "pid", recording->processes.items[row->process].pid);
    weight_put(json, UNIT_NANOSECONDS, "self", row->weight);
    weight_put(json, UNIT_NANOSECONDS, "total", row->weight);
    json_put_uint(json, "samples", row->samples);
    json_put_text(json, "holder",
                  row->holder ? profile_thread_name(profile, row->holder) : "unknown");
    if (row->holder)
        json_put_uint(json, "holder_tid", recording->threads.items[row->holder].tid);
    struct frame_row frame = profile->tables->frames.items[row->holder_frame];
    json_put_text(json, "holder_function",
                  row->holder_frame ? profile_identity(profile, holder_function(profile, row)).name
                                    : "unknown");
    json_put_text(json, "holder_file", tables_text(profile->tables, frame.file));
    json_put_uint(json, "holder_line", frame.line);
    put_waiters(json, profile, row);
    json_end_object(json);
}

void report_locks(struct report *report, struct row_limit limit, bool as_json, struct output *out)
{
    const struct profile *profile = report->profile;
    scoped(locks_free) struct locks locks;
    locks_build(&locks, profile);
    size_t count = 0;
    while (count < locks.rows.count &&
           row_limit_admits(limit, count, locks.rows.items[count].weight, locks.weight))
        count++;
    report->complete = count == locks.rows.count;
    if (as_json) {
        struct json json = report_begin_json(report, out);
        json_put_seconds(&json, "contention_s", locks.weight);
        report_begin_rows(&json);
        for (size_t i = 0; i < count; i++)
            put_row(&json, profile, &locks.rows.items[i]);
        report_end_json(&json);
    } else if (locks.weight) {
        buffer_printf(&out->buffer, "%.3f s of waiting for %zu lock%s\n\n",
                      (double)locks.weight / NS_PER_S, locks.rows.count,
                      text_plural(locks.rows.count));
        report_add_locks(profile, &locks, count, columns_of_terminal(out->fd), &out->buffer);
    } else if (profile->counts.samples) {
        buffer_add_text(&out->buffer, "No thread contended for a lock. --by wait lists all waits, "
                                      "and --by gil those for Python's GIL.\n");
    }
}
