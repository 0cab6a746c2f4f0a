// The tables of a report in text.
#include "analysis/waits/task_kinds.h"
#include "analysis/waits/task_ranking.h"
#include "base/scope.h"
#include "cli/report/function_tables.h"
#include "cli/report/indentation.h"
#include "cli/report/report.h"
#include "cli/report/weights.h"

static void add_names(struct columns *table, const struct report *report)
{
    *table = table_of_weights(report->profile, 1, table->line_width);
    columns_add(table, report->kind == REPORT_LABEL ? "Label" : "Module");
    for (size_t i = 0; i < report->ranking.rows.count; i++) {
        const struct ranking_row *row = &report->ranking.rows.items[i];
        table_add_weights(table, report->profile, row);
        columns_add(table, "%s", row->name);
    }
}

void report_add_tasks(const struct profile *profile, const struct ranking *ranking, size_t count,
                      size_t line_width, struct buffer *out)
{
    scoped(columns_free) struct columns table = table_of_weights(profile, 1, line_width);
    columns_add(&table, task_kinds_of(profile->recording) == TASKS_COROUTINES
                            ? "Coroutine, with what it awaits"
                            : "Function, with what it waits for");
    for (size_t i = 0; i < count; i++) {
        const struct ranking_row *row = &ranking->rows.items[i];
        table_add_weights(&table, profile, row);
        table_add_name(&table, task_row_is_idle(row) ? "idle: " : "", row->name);
    }
    columns_print(&table, out);
}

static void add_zones(struct columns *table, const struct report *report)
{
    *table = table_of_weights(report->profile, 2, table->line_width);
    columns_add_titles(table, "Subsystem|Zone");
    for (size_t i = 0; i < report->ranking.rows.count; i++) {
        const struct ranking_row *row = &report->ranking.rows.items[i];
        table_add_weights(table, report->profile, row);
        columns_add(table, "%s", report_subsystem(report, row));
        columns_add(table, "%s", row->name);
    }
}

static void add_threads(struct columns *table, const struct report *report)
{
    const struct profile *profile = report->profile;
    table->alignments = profile_heap_measure(profile) ? "rrrrrll" : "rrrrll";
    columns_add(table, "%s", "");
    columns_add(table, "%s", weight_title(profile->unit));
    weight_add_error_title(table, profile);
    columns_add_titles(table, "PID|TID|Process|Thread");
    for (size_t i = 0; i < report->ranking.rows.count; i++) {
        const struct ranking_row *row = &report->ranking.rows.items[i];
        const struct process_row *process = &profile->recording->processes.items[row->process];
        const struct thread_row *thread = &profile->recording->threads.items[row->thread];
        weight_add_cells(table, report->profile->unit, row->total_weight, profile->counts.weight);
        weight_add_error(table, profile, row->total_weight, row->total_variance);
        columns_add_id(table, process->pid, process->inner_pid);
        columns_add_id(table, thread->tid, thread->inner_tid);
        columns_add(table, "%s", profile_process_name(profile, row->process));
        columns_add(table, "%s", row->name);
    }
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
    scoped(memory_free) bool *followed = outline_find_followed(&report->ranking);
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
        table_add_name(table, indentation_next(&indentation, row->depth, forked, followed[i]),
                       row->name);
    }
}

static void add_rows(const struct report *report, size_t line_width, struct buffer *out)
{
    if (report->kind == REPORT_FUNCTION || report->kind == REPORT_LINE) {
        table_print_functions(report->profile, &report->ranking, report->ranking.rows.count,
                              line_width, out);
        return;
    }
    if (report->kind == REPORT_TASK) {
        report_add_tasks(report->profile, &report->ranking, report->ranking.rows.count, line_width,
                         out);
        return;
    }
    if (report->kind == REPORT_PROCESS) {
        report_add_process_tree(report, line_width, out);
        return;
    }
    scoped(columns_free) struct columns table = columns_new("", line_width);
    if (report_is_outline(report->kind))
        add_outline(&table, report);
    else if (report->kind == REPORT_MODULE || report->kind == REPORT_LABEL)
        add_names(&table, report);
    else if (report->kind == REPORT_ZONE)
        add_zones(&table, report);
    else
        add_threads(&table, report);
    columns_print(&table, out);
}

void report_write_text(const struct report *report, struct output *out)
{
    if (!report->profile->totals.count)
        return;
    profile_add_headline(report->profile, &out->buffer);
    buffer_add_text(&out->buffer, "\n\n");
    if (report->leads_with_own)
        table_print_own(report->profile, columns_of_terminal(out->fd), &out->buffer);
    add_rows(report, columns_of_terminal(out->fd), &out->buffer);
}
