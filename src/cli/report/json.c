#include "cli/report/heap.h"
#include "cli/report/report.h"
#include "cli/report/weights.h"

static void put_code(struct json *json, const struct report *report, frame_id id)
{
    const struct tables *tables = report->profile->tables;
    struct frame_row frame = tables->frames.items[id];
    struct function_row function = tables->functions.items[frame.function];
    json_put_text(json, "kind", id ? function_kind_text(tables, function) : "mark");
    json_put_text(json, "module", profile_function_module(report->profile, frame.function));
    if (report->kind == REPORT_MODULE)
        return;
    json_put_text(json, "function", tables_text(tables, function.name));
    // A native function's code can come from several files, so only its lines have one.
    string_id file = report->kind == REPORT_LINE && frame.file ? frame.file : function.file;
    json_put_text(json, "file", tables_text(tables, file));
    if (report->kind == REPORT_LINE)
        json_put_uint(json, "line", frame.line);
}

static void put_task(struct json *json, const struct profile *profile,
                     const struct ranking_row *row)
{
    const struct process_row *process = &profile->recording->processes.items[row->process];
    json_put_uint(json, "pid", process->pid);
    if (row->thread) {
        const struct thread_row *thread = &profile->recording->threads.items[row->thread];
        json_put_uint(json, "tid", thread->tid);
        json_put_seconds(json, "lifetime_s", thread->end_ns - thread->start_ns);
        json_put_text(json, "process", profile_process_name(profile, row->process));
    } else {
        json_put_uint(json, "ppid", process->ppid);
        json_put_seconds(json, "start_s", process->start_ns);
        json_put_seconds(json, "end_s", process->end_ns);
        json_put_bool(json, "ended", process->has_ended);
        json_put_uint(json, "threads", row->thread_count);
        json_put_text(json, "command", tables_text(profile->tables, process->command));
    }
}

static void put_row(struct json *json, const struct report *report, const struct ranking_row *row)
{
    json_begin_object(json);
    json_put_text(json, "name", row->name);
    if (report_is_outline(report->kind))
        json_put_uint(json, "depth", row->depth);
    weight_put_with_error(json, report->profile, "self", row->self_weight, row->self_variance);
    weight_put_with_error(json, report->profile, "total", row->total_weight, row->total_variance);
    json_put_uint(json, "self_samples", row->self_samples);
    json_put_uint(json, "total_samples", row->total_samples);
    if (report->kind == REPORT_TASK && !report->profile->type)
        json_put_seconds(json, "idle_s", row->idle_weight);
    if (row->process)
        put_task(json, report->profile, row);
    else if (report->kind == REPORT_ZONE)
        json_put_text(json, "subsystem", report_subsystem(report, row));
    else if (report->kind != REPORT_LABEL)
        put_code(json, report, row->frame);
    json_end_object(json);
}

struct json report_begin_json(const struct report *report, struct output *out)
{
    const struct profile *profile = report->profile;
    struct json json = { .out = out };
    json_begin_object(&json);
    json_put_text(&json, "measure", profile_measure_name(profile));
    json_put_text(&json, "title", profile_measure_title(profile));
    json_put_text(&json, "unit", unit_name(profile->unit));
    json_put_uint(&json, "samples", profile->counts.samples);
    weight_put_with_error(&json, profile, "total", profile->counts.weight,
                          profile->counts.variance);
    report_put_heap(&json, profile);
    json_put_uint(&json, "lost_samples", profile->recording->losses.samples);
    json_put_uint(&json, "truncated_stacks", profile->counts.by_status[STACK_TRUNCATED]);
    json_put_uint(&json, "error_stacks", profile->counts.by_status[STACK_ERROR]);
    json_put_bool(&json, "all_rows", report->complete);
    return json;
}

void report_begin_rows(struct json *json)
{
    json_key(json, "rows");
    json_begin_array(json);
}

void report_end_json(struct json *json)
{
    json_end_array(json);
    json_end_object(json);
    buffer_add_byte(&json->out->buffer, '\n');
}

void report_put_states(struct json *json, const struct profile *profile)
{
    json_key(json, "states");
    json_begin_object(json);
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        json_put_seconds(json, activity_name(activity), profile->counts.by_activity_ns[activity]);
    json_end_object(json);
}

void report_write_json(const struct report *report, struct output *out)
{
    struct json json = report_begin_json(report, out);
    report_begin_rows(&json);
    for (size_t i = 0; i < report->ranking.rows.count; i++)
        put_row(&json, report, &report->ranking.rows.items[i]);
    report_end_json(&json);
}
