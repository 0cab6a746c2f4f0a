// stackline report --by wait
#include "cli/report/waits.h"

#include "base/scope.h"
#include "base/text.h"
#include "cli/report/function_tables.h"
#include "cli/report/weights.h"

static void add_with_share(struct columns *table, const char *name, u64 part, u64 whole)
{
    double percent = 100.0 * (double)part / (double)whole;
    if (*name && percent < 99.5)
        columns_add(table, "%s (%.0f%%)", name, percent);
    else
        columns_add(table, "%s", name);
}

void report_add_thread(struct columns *table, const struct profile *profile, thread_id thread,
                       u64 part, u64 whole)
{
    scoped(buffer_free) struct buffer text = { 0 };
    profile_thread_label(profile, thread, &text);
    add_with_share(table, buffer_text(&text), part, whole);
}

static void add_wakers(struct columns *table, const struct profile *profile,
                       const struct wait_row *row)
{
    const struct waker_total *first = row->wakers;
    // A thread that waits for the GIL wakes by the clock to ask for it, which explains nothing.
    bool polled = row->activity == ACTIVITY_GIL && first->kind == WAKER_INTERRUPT;
    if (first->kind == WAKER_THREAD)
        report_add_thread(table, profile, first->thread, first->weight, row->weight);
    else
        add_with_share(table, polled ? "" : waker_name(profile, first->kind, 0), first->weight,
                       row->weight);
}

// Idle waits are held to the limit among themselves, so that they crowd out no others.
static bool is_shown(const struct waits *waits, const struct wait_row *row, struct row_limit limit,
                     size_t earlier_rows)
{
    u64 idle_ns = waits->by_kind[WAIT_IDLE];
    return row_limit_admits(limit, earlier_rows, row->weight,
                            row->kind == WAIT_IDLE ? idle_ns : waits->weight - idle_ns);
}

// Returns the number of rows.
static size_t add_table(const struct profile *profile, const struct waits *waits, bool of_idle,
                        struct row_limit limit, size_t line_width, struct buffer *out)
{
    scoped(columns_free) struct columns table = columns_new("rrlll", line_width);
    columns_add_titles(&table, "|Time|Wait|Ended by|Where");
    size_t count = 0;
    for (size_t i = 0; i < waits->rows.count; i++) {
        const struct wait_row *row = &waits->rows.items[i];
        if ((row->kind == WAIT_IDLE) != of_idle || !is_shown(waits, row, limit, count))
            continue;
        count++;
        weight_add_cells(&table, UNIT_NANOSECONDS, row->weight, waits->weight);
        columns_add(&table, "%s%s", activity_name(row->activity), row->blocks_loop ? " (!)" : "");
        add_wakers(&table, profile, row);
        table_add_name(&table, "", row->where);
    }
    if (count && of_idle)
        buffer_printf(out, "Idle, waiting for work or for other threads: %.3f s\n",
                      (double)waits->by_kind[WAIT_IDLE] / NS_PER_S);
    if (count)
        columns_print(&table, out);
    return count;
}

size_t report_add_waits(const struct profile *profile, const struct waits *waits,
                        struct row_limit limit, u32 most_idle_rows, size_t line_width,
                        struct buffer *out)
{
    size_t count = add_table(profile, waits, false, limit, line_width, out);
    bool shows_blocked_loop = false;
    for (size_t i = 0; i < count; i++)
        shows_blocked_loop |= waits->rows.items[i].blocks_loop;
    if (shows_blocked_loop)
        buffer_printf(out, "(!) Blocked an event loop, and so all its tasks, for %.3f s in all.\n",
                      (double)waits->blocked_loop_weight / NS_PER_S);
    if (count && waits->by_kind[WAIT_IDLE])
        buffer_add_byte(out, '\n');
    limit.rows = most_idle_rows;
    return count + add_table(profile, waits, true, limit, line_width, out);
}

static void write_text(struct report *report, const struct waits *waits, struct row_limit limit,
                       struct output *out)
{
    const struct profile *profile = report->profile;
    report->complete = true;
    if (!profile->counts.samples)
        return;
    profile_add_headline(profile, &out->buffer);
    buffer_add_text(&out->buffer, "\n\n");
    scoped(columns_free) struct columns table = columns_new("rrl", 0);
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (!profile->counts.by_activity_ns[activity])
            continue;
        weight_add_cells(&table, UNIT_NANOSECONDS, profile->counts.by_activity_ns[activity],
                         profile->counts.weight);
        columns_add(&table, "%s", activity_name(activity));
    }
    columns_print(&table, &out->buffer);
    if (!waits->rows.count)
        return;
    buffer_printf(&out->buffer, "\nWhere the %.3f s off the CPU went\n\n",
                  (double)waits->weight / NS_PER_S);
    report->complete =
        report_add_waits(profile, waits, limit, limit.rows, columns_of_terminal(out->fd),
                         &out->buffer) == waits->rows.count;
}

void report_put_place(struct json *json, const struct profile *profile, struct wait_place place)
{
    const struct tables *tables = profile->tables;
    frame_id id = place.own ? place.own : place.call;
    scoped(buffer_free) struct buffer text = { 0 };
    wait_place_label(profile, place, &text);
    json_put_text(json, "where", buffer_text(&text));
    json_put_text(json, "function", tables_text(tables, tables_frame_function(tables, id).name));
    json_put_text(json, "file", tables_text(tables, tables->frames.items[id].file));
    json_put_uint(json, "line", tables->frames.items[id].line);
}

static void put_wakers(struct json *json, const struct profile *profile, const struct wait_row *row)
{
    json_key(json, "wakers");
    json_begin_array(json);
    for (const struct waker_total *waker = row->wakers; waker < row->wakers + row->waker_count;
         waker++) {
        json_begin_object(json);
        json_put_text(json, "kind", waker_kind_name(waker->kind));
        json_put_text(json, "name", waker_name(profile, waker->kind, waker->thread));
        if (waker->thread)
            json_put_uint(json, "tid", profile->recording->threads.items[waker->thread].tid);
        json_put_seconds(json, "total_s", waker->weight);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_row(struct json *json, const struct profile *profile, const struct wait_row *row)
{
    scoped(memory_free) char *name =
        text_format("%s: %s", activity_name(row->activity), row->where);
    json_begin_object(json);
    json_put_text(json, "name", name);
    weight_put(json, UNIT_NANOSECONDS, "self", row->weight);
    weight_put(json, UNIT_NANOSECONDS, "total", row->weight);
    json_put_uint(json, "samples", row->samples);
    json_put_text(json, "state", activity_name(row->activity));
    json_put_text(json, "kind", wait_kind_name(row->kind));
    json_put_bool(json, "blocks_loop", row->blocks_loop);
    report_put_place(json, profile, row->place);
    json_put_text(json, "waker", waker_name(profile, row->wakers->kind, row->wakers->thread));
    put_wakers(json, profile, row);
    json_end_object(json);
}

void report_waits(struct report *report, struct row_limit limit, bool as_json, struct output *out)
{
    const struct profile *profile = report->profile;
    scoped(waits_free) struct waits waits;
    waits_build(&waits, profile);
    if (!as_json) {
        write_text(report, &waits, limit, out);
        return;
    }
    scoped(vector_release) vector(const struct wait_row *) rows = { 0 };
    for (size_t i = 0; i < waits.rows.count; i++) {
        if (is_shown(&waits, &waits.rows.items[i], limit, rows.count))
            vector_push(&rows, &waits.rows.items[i]);
    }
    report->complete = rows.count == waits.rows.count;
    struct json json = report_begin_json(report, out);
    report_put_states(&json, profile);
    json_put_seconds(&json, "idle_s", waits.by_kind[WAIT_IDLE]);
    json_put_seconds(&json, "contention_s", waits.by_kind[WAIT_CONTENTION]);
    json_put_seconds(&json, "blocked_loop_s", waits.blocked_loop_weight);
    report_begin_rows(&json);
    for (size_t i = 0; i < rows.count; i++)
        put_row(&json, profile, rows.items[i]);
    report_end_json(&json);
}
