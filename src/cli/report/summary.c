#include "cli/report/summary.h"

#include <inttypes.h>

#include "analysis/waits/task_ranking.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/report/zones.h"

enum { TOP_ROWS = 10, TOP_ROWS_EACH = 7, TOP_GIL_ROWS = 3, NOTES_SHOWN = 8 };
enum { MOST_ZONES_RANKED = 20 * 1000 * 1000 };

#define IDLE_WORTH_A_HINT_NS (100 * NS_PER_MS)

// Without its version, which would widen every row. A Python function's label has its file already.
struct bytes summary_module_name(const struct profile *profile, frame_id frame)
{
    function_id function = profile->tables->frames.items[frame].function;
    const char *name = profile->tables->functions.items[function].kind == FUNCTION_MANAGED
                           ? "[python]"
                           : text_base_name(profile_function_module(profile, function));
    const char *python_tag = strstr(name, ".cpython-"), *version = strstr(name, ".so.");
    const char *end = python_tag ? python_tag : version ? version + strlen(".so") : strchr(name, 0);
    return (struct bytes){ (const u8 *)name, (size_t)(end - name) };
}

void summary_add_times(struct columns *table, const struct profile *profile,
                       const struct ranking_row *row)
{
    columns_add_time(table, row->self_ns, profile->counts.weight);
    columns_add_time(table, row->total_ns, profile->counts.weight);
}

void summary_add_functions(const struct profile *profile, const struct ranking *ranking,
                           size_t count, size_t line_width, struct buffer *out)
{
    scoped(columns_free) struct columns table = columns_new("rrrrll", line_width);
    columns_add_titles(&table, "|Self||Total|Module|Function");
    for (size_t i = 0; i < count; i++) {
        const struct ranking_row *row = &ranking->rows.items[i];
        summary_add_times(&table, profile, row);
        struct bytes module = summary_module_name(profile, row->frame);
        columns_add(&table, "%.*s", (int)module.size, module.data);
        columns_add(&table, "%s", row->name);
    }
    columns_print(&table, out);
}

static size_t count_with_self_time(const struct ranking *ranking, size_t most)
{
    size_t count = 0;
    while (count < min_u64(most, ranking->rows.count) && ranking->rows.items[count].self_ns)
        count++;
    return count;
}

// False, with nothing added, if Python has too little of the time to be worth a table.
static bool add_python_functions(const struct profile *profile, size_t line_width,
                                 struct buffer *out)
{
    scoped(ranking_free) struct ranking ranking;
    ranking_build(&ranking, profile, RANK_BY_PYTHON_FUNCTION);
    scoped(columns_free) struct columns table = columns_new("rrrrl", line_width);
    columns_add_titles(&table, "|Self||Total|Python function, with the native code it calls");
    u64 all_ns = profile->counts.weight;
    u64 python_ns = all_ns;
    for (size_t i = 0, shown = 0; i < ranking.rows.count; i++) {
        const struct ranking_row *row = &ranking.rows.items[i];
        if (!row->frame) {
            python_ns -= row->self_ns;
        } else if (row->self_ns && (!shown || row->self_ns >= all_ns / 100) &&
                   shown++ < TOP_ROWS_EACH) {
            summary_add_times(&table, profile, row);
            columns_add(&table, "%s", row->name);
        }
    }
    if (python_ns <= all_ns / 100)
        return false;
    columns_print(&table, out);
    buffer_add_byte(out, '\n');
    return true;
}

static void add_top_functions(const struct profile *profile, size_t line_width, struct buffer *out)
{
    bool has_python = add_python_functions(profile, line_width, out);
    if (has_python && profile->selection.frames == FRAMES_PYTHON)
        return;
    scoped(ranking_free) struct ranking ranking;
    ranking_build(&ranking, profile, RANK_BY_FUNCTION);
    size_t count = count_with_self_time(&ranking, has_python ? TOP_ROWS_EACH : TOP_ROWS);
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

static void add_status(const struct profile_counts *counts, enum stack_status status,
                       const char *title, struct buffer *out)
{
    if (!counts->by_status[status])
        return;
    buffer_printf(out, "%s: %" PRIu64, title, counts->by_status[status]);
    add_share(out, counts->by_status[status], counts->samples);
    const char *separator = ": ";
    for (enum stack_end end = 0; end < STACK_END_COUNT; end++) {
        if (stack_end_status(end) != status || !counts->by_end[end])
            continue;
        buffer_printf(out, "%s%s", separator, stack_end_reason(end));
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
                      profile->counts.unattributed.total_ns ? "" : ", whose time is missing here");
    if (losses.events)
        buffer_printf(out, "Lost events: %" PRIu64 " notices of mappings, forks or exits\n",
                      losses.events);
    if (losses.zones)
        buffer_printf(out, "Lost zones: %" PRIu64 ", whose time is missing here\n", losses.zones);
    add_status(&profile->counts, STACK_TRUNCATED, "Truncated stacks", out);
    add_status(&profile->counts, STACK_ERROR, "Stack errors", out);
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

static bool has_coroutines(const struct tables *tables)
{
    for (size_t id = 1; id < tables->functions.count; id++) {
        if (tables->functions.items[id].flags & FUNCTION_COROUTINE)
            return true;
    }
    return false;
}

// An event loop's thread only ever waits in epoll; it is the tasks that say what for. False, with
// nothing added, if they had little time.
static bool add_tasks(const struct profile *wall, size_t line_width, struct buffer *out)
{
    if (!has_coroutines(wall->tables))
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
        summary_add_times(&table, &tasks, &ranking.rows.items[i]);
        columns_add(&table, "%s", ranking.rows.items[i].name);
    }
    buffer_printf(out, "In asyncio's tasks: %.3f s\n", (double)tasks.counts.weight / NS_PER_S);
    columns_print(&table, out);
    buffer_add_byte(out, '\n');
    return true;
}

// In one table, idle threads would bury all work under the kernel's few functions that wait.
static const char *add_tables(const struct profile *profile, size_t line_width, struct buffer *out)
{
    const struct profile_counts *counts = &profile->counts;
    u64 cpu_ns = counts->by_activity_ns[STATE_ON_CPU];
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
    if (profile->totals.count)
        next = add_tables(profile, columns_of_terminal(fileno(out)), &text);
    if (profile->recording->zones.count) {
        add_zones(profile, columns_of_terminal(fileno(out)), &text);
        next = "zone";
    }

    size_t before_warnings = text.count;
    summary_add_idle_hint(profile, &text);
    summary_add_losses(profile, &text);
    summary_add_notes(profile->recording, NOTES_SHOWN, &text);
    if (text.count > before_warnings)
        buffer_add_byte(&text, '\n');
    fwrite(text.items, 1, text.count, out);
    return next;
}
