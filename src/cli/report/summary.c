#include "cli/report/summary.h"

#include <ctype.h>
#include <inttypes.h>

#include "analysis/heap_remarks.h"
#include "analysis/measure.h"
#include "analysis/waits/task_ranking.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/report/growth.h"
#include "cli/report/heap.h"
#include "cli/report/rss.h"
#include "cli/report/weights.h"
#include "cli/report/zones.h"

enum { TOP_ROWS = 10, TOP_ROWS_EACH = 7, TOP_GIL_ROWS = 3, NOTES_SHOWN = 8, TYPES_SHOWN = 4 };
enum { MOST_ZONES_RANKED = 20 * 1000 * 1000 };

#define IDLE_WORTH_A_HINT_NS (100 * NS_PER_MS)

// Without its version, which would widen every row. A managed function's label has its file
// already.
struct phrase summary_module_name(const struct profile *profile, frame_id frame)
{
    struct phrase out;
    struct function_row function = tables_frame_function(profile->tables, frame);
    if (function.kind == FUNCTION_MANAGED) {
        snprintf(out.text, sizeof(out.text), "[%s]", function_kind_text(profile->tables, function));
        return out;
    }
    function_id id = profile->tables->frames.items[frame].function;
    const char *name = text_base_name(profile_function_module(profile, id));
    size_t size = language_size_without_tag(name);
    const char *version = strstr(name, ".so.");
    if (version)
        size = min_u64(size, (size_t)(version - name) + strlen(".so"));
    snprintf(out.text, sizeof(out.text), "%.*s", (int)size, name);
    return out;
}

struct columns summary_new_table(const struct profile *profile, u32 text_columns, size_t line_width)
{
    const char *alignments = text_columns == 1 ? "rrrrrrl" : "rrrrrrll";
    struct columns table =
        columns_new(profile_heap_measure(profile) ? alignments : alignments + 2, line_width);
    columns_add_titles(&table, "|Self");
    weight_add_error_title(&table, profile);
    columns_add_titles(&table, "|Total");
    weight_add_error_title(&table, profile);
    return table;
}

void summary_add_weights(struct columns *table, const struct profile *profile,
                         const struct ranking_row *row)
{
    weight_add_cells(table, profile->unit, row->self_weight, profile->counts.weight);
    weight_add_error(table, profile, row->self_weight, row->self_variance);
    weight_add_cells(table, profile->unit, row->total_weight, profile->counts.weight);
    weight_add_error(table, profile, row->total_weight, row->total_variance);
}

void summary_add_functions(const struct profile *profile, const struct ranking *ranking,
                           size_t count, size_t line_width, struct buffer *out)
{
    scoped(columns_free) struct columns table = summary_new_table(profile, 2, line_width);
    columns_add_titles(&table, "Module|Function");
    for (size_t i = 0; i < count; i++) {
        const struct ranking_row *row = &ranking->rows.items[i];
        summary_add_weights(&table, profile, row);
        columns_add(&table, "%s", summary_module_name(profile, row->frame).text);
        columns_add(&table, "%s", row->name);
    }
    columns_print(&table, out);
}

static size_t count_with_self_time(const struct ranking *ranking, size_t most)
{
    size_t count = 0;
    while (count < min_u64(most, ranking->rows.count) && ranking->rows.items[count].self_weight)
        count++;
    return count;
}

// False, with nothing added, if managed code has too little of the weight to be worth a table.
static bool add_managed_functions(const struct profile *profile, size_t line_width,
                                  struct buffer *out)
{
    scoped(ranking_free) struct ranking ranking;
    ranking_build(&ranking, profile, RANK_BY_MANAGED_FUNCTION);
    scoped(columns_free) struct columns table = summary_new_table(profile, 1, line_width);
    struct language language = recording_language(profile->recording);
    columns_add(&table, "%c%s function, with the native code it calls", toupper(*language.title),
                language.title + 1);
    u64 whole = profile->counts.weight;
    u64 managed_weight = whole;
    for (size_t i = 0, shown = 0; i < ranking.rows.count; i++) {
        const struct ranking_row *row = &ranking.rows.items[i];
        if (!row->frame) {
            managed_weight -= row->self_weight;
        } else if (row->self_weight && (!shown || row->self_weight >= whole / 100) &&
                   shown++ < TOP_ROWS_EACH) {
            summary_add_weights(&table, profile, row);
            columns_add(&table, "%s", row->name);
        }
    }
    if (managed_weight <= whole / 100)
        return false;
    columns_print(&table, out);
    buffer_add_byte(out, '\n');
    return true;
}

static void add_top_functions(const struct profile *profile, size_t line_width, struct buffer *out)
{
    bool has_managed = add_managed_functions(profile, line_width, out);
    if (has_managed && frames_language(profile->selection.frames))
        return;
    scoped(ranking_free) struct ranking ranking;
    ranking_build(&ranking, profile, RANK_BY_FUNCTION);
    size_t count = count_with_self_time(&ranking, has_managed ? TOP_ROWS_EACH : TOP_ROWS);
    summary_add_functions(profile, &ranking, count, line_width, out);
    buffer_add_byte(out, '\n');
}

static void add_share(struct buffer *out, u64 part, u64 whole)
{
    double percent = 100.0 * (double)part / (double)whole;
    if (percent < 0.05)
        buffer_add_text(out, " (under 0.1%)");
    else
        buffer_printf(out, " (%.1f%%)", percent);
}

static void add_status(const struct profile *profile, enum stack_status status, const char *title,
                       struct buffer *out)
{
    const struct profile_counts *counts = &profile->counts;
    if (!counts->by_status[status])
        return;
    buffer_printf(out, "%s: %" PRIu64, title, counts->by_status[status]);
    add_share(out, counts->by_status[status], counts->samples);
    const char *separator = ": ";
    for (enum stack_end end = 0; end < STACK_END_COUNT; end++) {
        if (stack_end_status(end) != status || !counts->by_end[end])
            continue;
        buffer_printf(out, "%s%s", separator, recording_end_reason(profile->recording, end).text);
        if (counts->by_end[end] != counts->by_status[status])
            buffer_printf(out, " (%" PRIu64 ")", counts->by_end[end]);
        separator = ", ";
    }
    buffer_add_byte(out, '\n');
}

static void add_unattributed(const struct profile_counts *counts, struct buffer *out)
{
    const struct unattributed_time *time = &counts->unattributed;
    if (!time->total_ns)
        return;
    buffer_printf(out, "Unattributed CPU time: %.3f s", (double)time->total_ns / NS_PER_S);
    add_share(out, time->total_ns, counts->by_activity_ns[STATE_ON_CPU]);
    const char *separator = ": ";
    for (enum unattributed_cause cause = 0; cause < UNATTRIBUTED_CAUSE_COUNT; cause++) {
        if (!time->by_cause_ns[cause])
            continue;
        buffer_printf(out, "%s%s", separator, unattributed_cause_name(cause));
        if (time->by_cause_ns[cause] != time->total_ns)
            buffer_printf(out, " (%.3f s)", (double)time->by_cause_ns[cause] / NS_PER_S);
        separator = ", ";
    }
    buffer_add_byte(out, '\n');
}

void summary_add_losses(const struct profile *profile, struct buffer *out)
{
    add_unattributed(&profile->counts, out);
    struct losses losses = profile->recording->losses;
    if (losses.samples)
        buffer_printf(out, "Lost samples: %" PRIu64 "%s\n", losses.samples,
                      profile->counts.unattributed.total_ns ? ""
                      : profile->type                       ? ", which may be missing here"
                                                            : ", whose time is missing here");
    profile_add_heap_warning(profile, out);
    if (losses.events)
        buffer_printf(out, "Lost events: %" PRIu64 " notices of mappings, forks or exits\n",
                      losses.events);
    if (losses.zones)
        buffer_printf(out, "Lost zones: %" PRIu64 ", whose time is missing here\n", losses.zones);
    add_status(profile, STACK_TRUNCATED, "Truncated stacks", out);
    add_status(profile, STACK_ERROR, "Stack errors", out);
    if (profile->counts.lost_symbols)
        buffer_printf(out, "Lost symbols: %" PRIu64 ", shown as [lost symbol]\n",
                      profile->counts.lost_symbols);
}

void summary_add_notes(const struct recording *recording, size_t most, struct buffer *out)
{
    size_t count = recording->first_reader_note;
    for (size_t i = 0; i < min_u64(count, most); i++) {
        buffer_add_text(out, "Note: ");
        text_add_printable(out, tables_text(&recording->tables, recording->notes.items[i]));
        buffer_add_byte(out, '\n');
    }
    if (count > most)
        buffer_printf(out, "Note: \"stackline info\" lists %zu more.\n", count - most);
}

void summary_add_idle_hint(const struct profile *profile, struct buffer *out)
{
    bool filtered = selection_is_filtered(&profile->selection);
    bool empty = !profile->counts.samples && !profile->counts.weight;
    u64 cpu_ns = profile->counts.weight, wall_ns = profile->recording->duration_ns;
    if (profile->type && !filtered) {
        if (empty && profile_heap_measure(profile)) {
            report_add_empty_heap(profile, out);
        } else if (empty) {
            buffer_add_text(out, "No samples of ");
            text_add_printable(out, profile_measure_name(profile));
            buffer_add_text(out, ".\n");
        }
        return;
    }
    if (filtered || recording_has_waits(profile->recording)) {
        if (empty)
            buffer_add_text(out, "No samples match the selection.\n");
        return;
    }
    if (empty)
        buffer_add_text(out,
                        "No samples: the target hardly ran on a CPU. If it is stuck, \"stackline "
                        "dump\" shows where.\n");
    else if (cpu_ns < wall_ns / 2 && wall_ns - cpu_ns >= IDLE_WORTH_A_HINT_NS)
        buffer_printf(out, "On a CPU for only %.3f s of %.3f s. ", (double)cpu_ns / NS_PER_S,
                      (double)wall_ns / NS_PER_S);
    else
        return;
    buffer_add_text(out, "To see what it waited for, record with --idle.\n");
}

static void add_cpu_part(const struct profile *wall, size_t line_width, struct buffer *out)
{
    scoped(profile_close) struct profile cpu;
    error_free(profile_open_as(&cpu, wall, MEASURE_CPU));
    buffer_printf(out, "On the CPU: %.3f s\n", (double)cpu.counts.weight / NS_PER_S);
    add_top_functions(&cpu, line_width, out);
}

static void add_waits(const struct profile *profile, size_t line_width, struct buffer *out)
{
    scoped(waits_free) struct waits waits;
    waits_build(&waits, profile);
    size_t count = 1;
    while (count < waits.rows.count &&
           row_limit_admits((struct row_limit){ TOP_ROWS_EACH, 1 }, count,
                            waits.rows.items[count].weight, waits.weight))
        count++;
    buffer_printf(out, "Off the CPU: %.3f s, summed over %u thread%s\n",
                  (double)waits.weight / NS_PER_S, profile->counts.threads,
                  text_plural(profile->counts.threads));
    report_add_waits(profile, &waits, count, line_width, out);
    buffer_add_byte(out, '\n');
}

static void add_gil(const struct profile *profile, size_t line_width, struct buffer *out)
{
    scoped(gil_blame_free) struct gil_blame blame;
    gil_blame_build(&blame, profile);
    buffer_printf(out, "Of that, waiting for the GIL: %.3f s\n", (double)blame.weight / NS_PER_S);
    report_add_gil_rows(profile, &blame, min_u64(blame.rows.count, TOP_GIL_ROWS), line_width, out);
    buffer_add_byte(out, '\n');
}

// An event loop's thread only ever waits in epoll; it is the tasks that say what for. False, with
// nothing added, if they had little time.
static bool add_tasks(const struct profile *wall, size_t line_width, struct buffer *out)
{
    if (!measure_has_tasks(wall->recording))
        return false;
    scoped(profile_close) struct profile tasks;
    error_free(profile_open_as(&tasks, wall, MEASURE_TASK));
    if (tasks.counts.weight <= wall->recording->duration_ns / 10)
        return false;
    scoped(ranking_free) struct ranking ranking;
    task_ranking_build(&ranking, &tasks);
    scoped(columns_free) struct columns table = columns_new("rrrrl", line_width);
    columns_add_titles(&table, "|Self||Total|Coroutine, with what it awaits");
    for (size_t i = 0, count = count_with_self_time(&ranking, TOP_ROWS_EACH); i < count; i++) {
        summary_add_weights(&table, &tasks, &ranking.rows.items[i]);
        columns_add(&table, "%s", ranking.rows.items[i].name);
    }
    buffer_printf(out, "In %s: %.3f s\n", recording_language(wall->recording).tasks,
                  (double)tasks.counts.weight / NS_PER_S);
    columns_print(&table, out);
    buffer_add_byte(out, '\n');
    return true;
}

static void add_type(const struct profile *profile, size_t line_width, struct buffer *out)
{
    profile_add_headline(profile, out);
    buffer_add_byte(out, '\n');
    add_top_functions(profile, line_width, out);
}

static void add_other_types(const struct profile *profile, size_t line_width, struct buffer *out)
{
    const struct recording *recording = profile->recording;
    size_t count = 0;
    for (sample_type_id id = 1; id < recording->sample_types.count; id++) {
        if (recording->sample_types.items[id].heap || ++count > TYPES_SHOWN || id == profile->type)
            continue;
        scoped(profile_close) struct profile other;
        error_free(profile_open_type(&other, profile, id));
        if (other.totals.count && !growth_is_explained(&other))
            add_type(&other, line_width, out);
    }
    if (count > TYPES_SHOWN)
        buffer_add_text(out, "\"stackline info\" lists all the measures.\n\n");
}

// In one table, idle threads would bury all work under the kernel's few functions that wait.
static const char *add_tables(const struct profile *profile, size_t line_width, struct buffer *out)
{
    const struct profile_counts *counts = &profile->counts;
    u64 cpu_ns = counts->by_activity_ns[STATE_ON_CPU];
    if (profile->type) {
        add_type(profile, line_width, out);
        return "tree";
    }
    if (cpu_ns == counts->weight || profile->selection.tasks_only) {
        add_top_functions(profile, line_width, out);
        return "tree";
    }
    if (cpu_ns)
        add_cpu_part(profile, line_width, out);
    add_waits(profile, line_width, out);
    bool has_gil = counts->by_activity_ns[ACTIVITY_GIL] > profile->recording->duration_ns / 50;
    if (has_gil)
        add_gil(profile, line_width, out);
    bool has_tasks = add_tasks(profile, line_width, out);
    return has_gil ? "gil" : has_tasks ? "task" : "wait";
}

// Reading them all back must not hold up the end of a recording.
static void add_zones(const struct profile *profile, size_t line_width, struct buffer *out)
{
    u64 count = profile->recording->zones.count;
    if (count > MOST_ZONES_RANKED) {
        buffer_printf(out, "Zones: %" PRIu64 "\n\n", count);
        return;
    }
    scoped(zone_ranking_free) struct zone_ranking ranking;
    zone_ranking_build(&ranking, profile);
    report_add_zones(profile, &ranking, min_u64(ranking.zones.count, TOP_ROWS_EACH), line_width,
                     out);
    buffer_add_byte(out, '\n');
}

const char *summary_print(const struct profile *profile, FILE *out)
{
    scoped(buffer_free) struct buffer text = { 0 };
    buffer_add_byte(&text, '\n');
    const char *next = "tree";
    if (profile->totals.count && !profile_heap_measure(profile))
        next = add_tables(profile, columns_of_terminal(fileno(out)), &text);
    summary_add_heap(profile, columns_of_terminal(fileno(out)), &text);
    add_other_types(profile, columns_of_terminal(fileno(out)), &text);
    if (profile->recording->zones.count) {
        add_zones(profile, columns_of_terminal(fileno(out)), &text);
        next = "zone";
    }

    size_t before_warnings = text.count;
    report_add_rss(profile, &text);
    summary_add_idle_hint(profile, &text);
    summary_add_losses(profile, &text);
    summary_add_notes(profile->recording, NOTES_SHOWN, &text);
    if (text.count > before_warnings)
        buffer_add_byte(&text, '\n');
    fwrite(text.items, 1, text.count, out);
    return next;
}
