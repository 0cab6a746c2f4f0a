// stackline report --by wait
#include "cli/report/waits.h"

#include "base/scope.h"
#include "base/text.h"
#include "cli/report/weights.h"

static void add_wakers(struct columns *table, const struct profile *profile,
                       const struct wait_row *row)
{
    const struct waker_total *first = row->wakers;
    // A thread that waits for the GIL wakes by the clock to ask for it, which explains nothing.
    bool polled = row->activity == ACTIVITY_GIL && first->kind == WAKER_INTERRUPT;
    const char *name = polled ? "" : waker_name(profile, first->kind, first->thread);
    double percent = 100.0 * (double)first->weight / (double)row->weight;
    if (*name && percent < 99.5)
        columns_add(table, "%s (%.0f%%)", name, percent);
    else
        columns_add(table, "%s", name);
}

void report_add_waits(const struct profile *profile, const struct waits *waits, size_t count,
                      size_t line_width, struct buffer *out)
{
    scoped(columns_free) struct columns table = columns_new("rrlll", line_width);
    columns_add_titles(&table, "|Time|Wait|Ended by|Where");
    for (size_t i = 0; i < count; i++) {
        const struct wait_row *row = &waits->rows.items[i];
        weight_add_cells(&table, UNIT_NANOSECONDS, row->weight, waits->weight);
        columns_add(&table, "%s", activity_name(row->activity));
        add_wakers(&table, profile, row);
        columns_add(&table, "%s", row->where);
    }
    columns_print(&table, out);
}

static void write_text(const struct profile *profile, const struct waits *waits, size_t count,
                       struct output *out)
{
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
    if (!count)
        return;
    buffer_printf(&out->buffer, "\nWhere the %.3f s off the CPU went\n\n",
                  (double)waits->weight / NS_PER_S);
    report_add_waits(profile, waits, count, columns_of_terminal(out->fd), &out->buffer);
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
    size_t count = 0;
    while (count < waits.rows.count &&
           row_limit_admits(limit, count, waits.rows.items[count].weight, waits.weight))
        count++;
    report->complete = count == waits.rows.count;
    if (!as_json) {
        write_text(profile, &waits, count, out);
        return;
    }
    struct json json = report_begin_json(report, out);
    report_put_states(&json, profile);
    report_begin_rows(&json);
    for (size_t i = 0; i < count; i++)
        put_row(&json, profile, &waits.rows.items[i]);
    report_end_json(&json);
}
