#include "base/text.h"
#include "base/scope.h"
#include "cli/report/report.h"
#include "cli/report/summary.h"
#include "cli/report/weights.h"

enum { INDENT_MAX_LEVELS = 24, NOTES_SHOWN = 3, TYPES_SHOWN = 8 };

static void add_names(struct columns *table, const struct report *report)
{
    *table = summary_new_table(report->profile, 1, table->line_width);
    columns_add(table, report->kind == REPORT_TASK ? "Coroutine" : "Module");
    for (size_t i = 0; i < report->ranking.rows.count; i++) {
        const struct ranking_row *row = &report->ranking.rows.items[i];
        summary_add_weights(table, report->profile, row);
        columns_add(table, "%s", row->name);
    }
}

static void add_zones(struct columns *table, const struct report *report)
{
    *table = summary_new_table(report->profile, 2, table->line_width);
    columns_add_titles(table, "Subsystem|Zone");
    for (size_t i = 0; i < report->ranking.rows.count; i++) {
        const struct ranking_row *row = &report->ranking.rows.items[i];
        summary_add_weights(table, report->profile, row);
        columns_add(table, "%s", report_subsystem(report, row));
        columns_add(table, "%s", row->name);
    }
}

static void add_tasks(struct columns *table, const struct report *report)
{
    const struct profile *profile = report->profile;
    table->alignments = profile_heap_measure(profile) ? "rrrrrll" : "rrrrll";
    columns_add(table, "%s", "");
    columns_add(table, "%s", weight_title(profile->unit));
    weight_add_error_title(table, profile);
    columns_add_titles(table, report->kind == REPORT_THREAD ? "PID|TID|Process|Thread"
                                                            : "PID|Threads|Process|Command");
    for (size_t i = 0; i < report->ranking.rows.count; i++) {
        const struct ranking_row *row = &report->ranking.rows.items[i];
        const struct process_row *process = &profile->recording->processes.items[row->process];
        const struct thread_row *thread = &profile->recording->threads.items[row->thread];
        weight_add_cells(table, report->profile->unit, row->total_weight, profile->counts.weight);
        weight_add_error(table, profile, row->total_weight, row->total_variance);
        columns_add_id(table, process->pid, process->inner_pid);
        columns_add_id(table, row->thread ? thread->tid : row->thread_count, thread->inner_tid);
        columns_add(table, "%s", profile_process_name(profile, row->process));
        columns_add(table, "%s",
                    row->thread ? row->name : tables_text(profile->tables, process->command));
    }
}

// By row: whether a later row has the same parent.
static bool *find_followed(const struct ranking *outline)
{
    bool *followed = alloc_zeroed(outline->rows.count + 1, sizeof(bool));
    scoped(vector_release) vector(bool) seen = { 0 }; // By depth.
    for (size_t i = outline->rows.count; i--;) {
        vector_resize(&seen, outline->rows.items[i].depth + 1);
        followed[i] = vector_last(&seen);
        vector_last(&seen) = true;
    }
    return followed;
}

// Only a fork indents, so that deep stacks stay on the screen: a row without a twig of its own is
// the only one below the row above it.
struct indentation {
    struct buffer bars;
    u32_vector sizes; // By depth: how much of `bars` the rows at that depth stand behind.
    struct buffer text;
};

static void indentation_free(struct indentation *indentation)
{
    buffer_free(&indentation->bars);
    vector_free(&indentation->sizes);
    buffer_free(&indentation->text);
}

static const char *indent(struct indentation *indentation, u32 depth, bool forked, bool followed)
{
    vector_resize(&indentation->sizes, depth + 2);
    struct buffer *bars = &indentation->bars;
    bars->count = indentation->sizes.items[depth];
    indentation->text.count = 0;
    if (bars->count > 3 * INDENT_MAX_LEVELS)
        buffer_printf(&indentation->text, "%.*s[%u] ", 3 * INDENT_MAX_LEVELS, bars->items, depth);
    else
        buffer_add(&indentation->text, bars->items, bars->count);
    if (forked) {
        buffer_add_text(&indentation->text, followed ? "|- " : "`- ");
        buffer_add_text(bars, followed ? "|  " : "   ");
    }
    indentation->sizes.items[depth + 1] = (u32)bars->count;
    return buffer_text(&indentation->text);
}

static void add_outline(struct columns *table, const struct report *report)
{
    bool callers = report->kind == REPORT_CALLERS;
    table->alignments = &"rrrrl"[callers + !profile_heap_measure(report->profile)];
    columns_add_titles(table, callers ? "|Self" : "|Total");
    weight_add_error_title(table, report->profile);
    columns_add_titles(table, callers ? "Function, then its callers"
                                      : "Self|Function, then what it calls");
    const struct ranking_row *rows = report->ranking.rows.items;
    u64 whole = report->profile->counts.weight;
    scoped(memory_free) bool *followed = find_followed(&report->ranking);
    scoped(indentation_free) struct indentation indentation = { 0 };
    for (size_t i = 0; i < report->ranking.rows.count; i++) {
        const struct ranking_row *row = &rows[i];
        bool forked = followed[i] || (i && rows[i - 1].depth >= row->depth);
        if (i && !row->depth)
            columns_add_empty_row(table);
        weight_add_cells(table, report->profile->unit, row->total_weight, whole);
        weight_add_error(table, report->profile, row->total_weight, row->total_variance);
        if (!callers)
            columns_add_share(table, row->self_weight, whole);
        forked = row->depth && (forked || (callers && row->depth == 1));
        columns_add(table, "%s%s", indent(&indentation, row->depth, forked, followed[i]),
                    row->name);
    }
}

static void add_rows(const struct report *report, size_t line_width, struct buffer *out)
{
    if (report->kind == REPORT_FUNCTION || report->kind == REPORT_LINE) {
        summary_add_functions(report->profile, &report->ranking, report->ranking.rows.count,
                              line_width, out);
        return;
    }
    scoped(columns_free) struct columns table = columns_new("", line_width);
    if (report_is_outline(report->kind))
        add_outline(&table, report);
    else if (report->kind == REPORT_MODULE || report->kind == REPORT_TASK)
        add_names(&table, report);
    else if (report->kind == REPORT_ZONE)
        add_zones(&table, report);
    else
        add_tasks(&table, report);
    columns_print(&table, out);
}

void report_write_text(const struct report *report, struct output *out)
{
    if (!report->profile->totals.count)
        return;
    profile_add_headline(report->profile, &out->buffer);
    buffer_add_text(&out->buffer, "\n\n");
    add_rows(report, columns_of_terminal(out->fd), &out->buffer);
}

// A thread's time in a task's zone is only that of the task's steps.
static void add_suspended_time(const struct profile *profile, struct buffer *warnings)
{
    if (profile->selection.measure != MEASURE_WALL || !profile->recording->zones.scopes.count ||
        !zone_filter_is_set(&profile->zone_filter))
        return;
    scoped(profile_close) struct profile tasks;
    error_free(profile_open_as(&tasks, profile, MEASURE_TASK));
    if (tasks.counts.weight > profile->counts.weight)
        buffer_printf(warnings,
                      "With the time that they were suspended, tasks spent %.3f s there: "
                      "--by task says where.\n",
                      (double)tasks.counts.weight / NS_PER_S);
}

static void add_other_types(const struct profile *profile, struct buffer *warnings)
{
    const struct recording *recording = profile->recording;
    size_t count = 0;
    for (sample_type_id id = 1; id < recording->sample_types.count; id++) {
        if (id == profile->type || ++count > TYPES_SHOWN)
            continue;
        buffer_add_text(warnings, count == 1 ? "Also recorded, for --measure: " : ", ");
        text_add_printable(warnings,
                           tables_text(profile->tables, recording->sample_types.items[id].name));
    }
    if (count)
        buffer_add_text(warnings, count > TYPES_SHOWN ? ", ...\n" : "\n");
}

void report_add_warnings(const struct report *report, struct buffer *text)
{
    const struct profile *profile = report->profile;
    scoped(buffer_free) struct buffer warnings = { 0 };
    bool by_zone = report_times_zones(report);
    if (!by_zone)
        summary_add_idle_hint(profile, &warnings);
    if (report->kind == REPORT_FUNCTION && profile->selection.measure == MEASURE_WALL &&
        profile->counts.by_activity_ns[STATE_ON_CPU] < profile->counts.weight / 2)
        buffer_add_text(&warnings,
                        "Most of this is waiting: --by wait says where, and --measure cpu "
                        "leaves it out.\n");
    if (!by_zone)
        add_suspended_time(profile, &warnings);
    if (report->kind == REPORT_FUNCTION)
        add_other_types(profile, &warnings);
    if (!report->complete)
        buffer_add_text(&warnings, "Some rows are left out; --all shows them.\n");
    summary_add_losses(profile, &warnings);
    summary_add_notes(profile->recording, NOTES_SHOWN, &warnings);
    if (warnings.count)
        buffer_printf(text, "%s%s", profile->totals.count || by_zone ? "\n" : "",
                      buffer_text(&warnings));
}
