// stackline report --by process, in text
#include "base/scope.h"
#include "cli/report/indentation.h"
#include "cli/report/report.h"
#include "cli/report/weights.h"

// By process id. Id 0 is the parent of the roots.
struct member {
    process_id parent, first_child, next_sibling;
    const struct ranking_row *row; // NULL for one that is shown only for its descendants.
    bool is_shown;
};

static int compare_starts(const void *left, const void *right, void *processes)
{
    process_id a = *(const process_id *)left, b = *(const process_id *)right;
    const struct process_row *rows = processes;
    return compare_u64(rows[a].start_ns, rows[b].start_ns) ?: compare_u64(rows[a].pid, rows[b].pid)
                                                            ?: compare_u64(a, b);
}

// A pid is used again, and so the parent is the last program that had it by then. For a program
// that a process went on to, that was when the process began.
static void find_parents(const struct recording *recording, const u32_vector *by_start,
                         struct member *members)
{
    const struct process_row *rows = recording->processes.items;
    scoped(map_free) struct map latest = map_of(u32, process_id);
    for (size_t i = by_start->count; i--;)
        *(process_id *)map_insert(&latest, &rows[by_start->items[i]].pid, NULL) =
            by_start->items[i];
    for (size_t i = 0; i < by_start->count; i++) {
        process_id id = by_start->items[i];
        const process_id *parent = map_find(&latest, &rows[id].ppid);
        process_id found = parent && rows[*parent].start_ns <= rows[id].start_ns ? *parent : 0;
        // A file may have any parents.
        process_id ancestor = found;
        while (ancestor && ancestor != id)
            ancestor = members[ancestor].parent;
        members[id].parent = ancestor ? 0 : found;
        *(process_id *)map_find(&latest, &rows[id].pid) = id;
    }
}

// Rows are in depth-first order, and children in order of start.
static void build_outline(const struct report *report, struct ranking *outline)
{
    const struct recording *recording = report->profile->recording;
    scoped(memory_free) struct member *members =
        alloc_zeroed(recording->processes.count, sizeof(*members));
    scoped(vector_release) u32_vector by_start = { 0 };
    for (process_id id = 1; id < recording->processes.count; id++)
        vector_push(&by_start, id);
    if (by_start.count)
        qsort_r(by_start.items, by_start.count, sizeof(process_id), compare_starts,
                recording->processes.items);
    find_parents(recording, &by_start, members);
    for (size_t i = 0; i < report->ranking.rows.count; i++) {
        process_id id = report->ranking.rows.items[i].process;
        members[id].row = &report->ranking.rows.items[i];
        for (; id && !members[id].is_shown; id = members[id].parent)
            members[id].is_shown = true;
    }
    for (size_t i = by_start.count; i--;) {
        struct member *member = &members[by_start.items[i]];
        if (!member->is_shown)
            continue;
        member->next_sibling = members[member->parent].first_child;
        members[member->parent].first_child = by_start.items[i];
    }
    u32 depth = 0;
    for (process_id id = members[0].first_child; id;) {
        struct ranking_row row =
            members[id].row ? *members[id].row : (struct ranking_row){ .process = id };
        row.depth = depth++;
        vector_push(&outline->rows, row);
        process_id next = members[id].first_child;
        for (; !next && id; id = members[id].parent, depth--)
            next = members[id].next_sibling;
        id = next;
    }
}

void report_add_process_tree(const struct report *report, size_t line_width, struct buffer *out)
{
    const struct profile *profile = report->profile;
    scoped(ranking_free) struct ranking outline = { 0 };
    build_outline(report, &outline);
    scoped(memory_free) bool *followed = outline_find_followed(&outline);
    scoped(indentation_free) struct indentation indentation = { 0 };
    scoped(columns_free) struct columns table =
        columns_new(&"rrrrrrrll"[!profile_heap_measure(profile)], line_width);
    columns_add(&table, "%s", "");
    columns_add(&table, "%s", weight_title(profile->unit));
    weight_add_error_title(&table, profile);
    columns_add_titles(&table, "Start|End|PID|Threads|Process|Command");
    for (size_t i = 0; i < outline.rows.count; i++) {
        const struct ranking_row *row = &outline.rows.items[i];
        const struct process_row *process = &profile->recording->processes.items[row->process];
        weight_add_cells(&table, profile->unit, row->total_weight, profile->counts.weight);
        weight_add_error(&table, profile, row->total_weight, row->total_variance);
        columns_add_seconds(&table, process->start_ns);
        if (process->has_ended)
            columns_add_seconds(&table, process->end_ns);
        else
            columns_add(&table, "%s", "");
        columns_add_id(&table, process->pid, process->inner_pid);
        columns_add(&table, "%.0u", row->thread_count);
        columns_add(&table, "%s", profile_process_name(profile, row->process));
        columns_add(&table, "%s%s",
                    indentation_next(&indentation, row->depth, row->depth, followed[i]),
                    tables_text(profile->tables, process->command));
    }
    columns_print(&table, out);
}
