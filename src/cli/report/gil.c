// stackline report --by gil
#include "base/scope.h"
#include "cli/report/waits.h"
#include "cli/report/weights.h"

static struct function_identity holder_function(const struct profile *profile,
                                                const struct gil_row *row)
{
    if (row->holder_function)
        return profile_identity(profile, row->holder_function);
    const char *name = row->unheld ? "" : "unknown";
    return (struct function_identity){ .name = name, .title = name };
}

void report_add_gil_rows(const struct profile *profile, const struct gil_blame *blame, size_t count,
                         size_t line_width, struct buffer *out)
{
    scoped(columns_free) struct columns table = columns_new("rrllll", line_width);
    scoped(buffer_free) struct buffer text = { 0 };
    columns_add_titles(&table, "|Waited|Thread|Held by|In|Waiting at");
    for (size_t i = 0; i < count; i++) {
        const struct gil_row *row = &blame->rows.items[i];
        weight_add_cells(&table, UNIT_NANOSECONDS, row->weight, blame->weight);
        report_add_thread(&table, profile, row->thread, 1, 1);
        if (row->holder)
            report_add_thread(&table, profile, row->holder, 1, 1);
        else
            columns_add(&table, "%s", gil_holder_name(profile, row));
        columns_add(&table, "%s", row->holder ? holder_function(profile, row).title : "");
        text.count = 0;
        wait_place_label(profile, row->place, &text);
        columns_add(&table, "%s", buffer_text(&text));
    }
    columns_print(&table, out);
}

static void add_threads(const struct profile *profile, const struct gil_blame *blame, size_t count,
                        struct output *out)
{
    scoped(columns_free) struct columns table =
        columns_new("rrrrrrl", columns_of_terminal(out->fd));
    columns_add_titles(&table, "Time|Holding|Awaiting|Running without|Idle without|TID|Thread");
    for (size_t i = 0; i < count; i++) {
        const struct gil_thread *thread = &blame->threads.items[i];
        const struct thread_row *row = &profile->recording->threads.items[thread->thread];
        columns_add_seconds(&table, thread->weight);
        for (enum gil_use use = 0; use < GIL_USE_COUNT; use++)
            columns_add_share(&table, thread->by_use_ns[use], thread->weight);
        columns_add_id(&table, row->tid, row->inner_tid);
        columns_add(&table, "%s", profile_thread_name(profile, thread->thread));
    }
    columns_print(&table, &out->buffer);
}

static void write_text(struct report *report, const struct gil_blame *blame, size_t count,
                       struct row_limit limit, struct output *out)
{
    const struct profile *profile = report->profile;
    if (!blame->threads.count) {
        if (profile->counts.samples)
            buffer_add_text(&out->buffer,
                            "No thread here was seen to run an interpreter with a GIL.\n");
        return;
    }
    if (blame->weight)
        buffer_printf(&out->buffer, "%.3f s of waiting for the GIL\n\n",
                      (double)blame->weight / NS_PER_S);
    else
        buffer_add_text(&out->buffer, "No thread waited for the GIL.\n\n");
    if (count) {
        report_add_gil_rows(profile, blame, count, columns_of_terminal(out->fd), &out->buffer);
        buffer_add_byte(&out->buffer, '\n');
    }
    size_t threads = min_u64(blame->threads.count, limit.rows ? limit.rows : SIZE_MAX);
    report->complete &= threads == blame->threads.count;
    add_threads(profile, blame, threads, out);
}

static void begin_thread(struct json *json, const struct profile *profile, thread_id id)
{
    const struct thread_row *thread = &profile->recording->threads.items[id];
    json_begin_object(json);
    json_put_text(json, "name", profile_thread_name(profile, id));
    json_put_uint(json, "pid", profile->recording->processes.items[thread->process].pid);
    json_put_uint(json, "tid", thread->tid);
}

static void put_threads(struct json *json, const struct profile *profile,
                        const struct gil_blame *blame)
{
    static const char *const keys[GIL_USE_COUNT] = {
        "holding_s",
        "awaiting_s",
        "running_without_s",
        "idle_without_s",
    };
    json_key(json, "threads");
    json_begin_array(json);
    for (size_t i = 0; i < blame->threads.count; i++) {
        begin_thread(json, profile, blame->threads.items[i].thread);
        for (enum gil_use use = 0; use < GIL_USE_COUNT; use++)
            json_put_seconds(json, keys[use], blame->threads.items[i].by_use_ns[use]);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_row(struct json *json, const struct profile *profile, const struct gil_row *row)
{
    struct function_row function = profile->tables->functions.items[row->holder_function];
    begin_thread(json, profile, row->thread);
    weight_put(json, UNIT_NANOSECONDS, "self", row->weight);
    weight_put(json, UNIT_NANOSECONDS, "total", row->weight);
    report_put_place(json, profile, row->place);
    json_put_text(json, "holder", gil_holder_name(profile, row));
    if (row->holder)
        json_put_uint(json, "holder_tid", profile->recording->threads.items[row->holder].tid);
    json_put_text(json, "holder_function", holder_function(profile, row).name);
    json_put_text(json, "holder_in", holder_function(profile, row).title);
    json_put_text(json, "holder_file", tables_text(profile->tables, function.file));
    json_end_object(json);
}

void report_gil(struct report *report, struct row_limit limit, bool as_json, struct output *out)
{
    scoped(gil_blame_free) struct gil_blame blame;
    gil_blame_build(&blame, report->profile);
    size_t count = 0;
    while (count < blame.rows.count &&
           row_limit_admits(limit, count, blame.rows.items[count].weight, blame.weight))
        count++;
    report->complete = count == blame.rows.count;
    if (!as_json) {
        write_text(report, &blame, count, limit, out);
        return;
    }
    struct json json = report_begin_json(report, out);
    json_put_seconds(&json, "gil_wait_s", blame.weight);
    put_threads(&json, report->profile, &blame);
    report_begin_rows(&json);
    for (size_t i = 0; i < count; i++)
        put_row(&json, report->profile, &blame.rows.items[i]);
    report_end_json(&json);
}
