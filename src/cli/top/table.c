#include "cli/top/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/heap_remarks.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/report/function_tables.h"

void top_table_open(struct top_table *table, int fd, const struct selection *selection)
{
    *table = (struct top_table){ .sort = TOP_DEFAULT_SORT };
    live_totals_open(&table->live_totals, fd, selection);
}

void top_table_close(struct top_table *table)
{
    live_totals_close(&table->live_totals);
    buffer_free(&table->filter);
    buffer_free(&table->measure);
    vector_free(&table->rows);
}

void top_table_reset(struct top_table *table)
{
    live_totals_reset(&table->live_totals);
    table->counts_at_reset = table->live_totals.profile.counts;
    table->losses_at_reset = table->live_totals.profile.recording->losses;
}

void top_table_next_measure(struct top_table *table)
{
    struct live_totals *live_totals = &table->live_totals;
    const struct profile *profile = &live_totals->profile;
    size_t count = profile->recording->sample_types.count;
    struct selection selection = profile->selection;
    // A measure that was asked for may never have come.
    sample_type_id next = selection.measure == MEASURE_TYPED && !profile->type
                              ? SAMPLE_TYPE_TIME
                              : (sample_type_id)((profile->type + 1) % count);
    table->measure.count = 0;
    buffer_add_text(
        &table->measure,
        tables_text(profile->tables, profile->recording->sample_types.items[next].name));
    selection.measure = next ? MEASURE_TYPED : MEASURE_DEFAULT;
    selection.type_name = buffer_text(&table->measure);
    selection.frames = live_totals->view.frames;

    struct live_totals_view view = live_totals->view;
    int fd = live_totals->tail_reader.fd;
    live_totals_close(live_totals);
    live_totals_open(live_totals, fd, &selection);
    live_totals->view.key = view.key;
    table->rows.count = 0;
    table->counts_at_reset = (struct profile_counts){ 0 };
    table->losses_at_reset = (struct losses){ 0 };
}

static bool shows_amounts(const struct top_table *table)
{
    return table->live_totals.profile.selection.measure == MEASURE_TYPED && !table->of_threads;
}

static bool shows_wall_time(const struct top_table *table)
{
    return recording_has_waits(table->live_totals.profile.recording);
}

const char *const *top_table_titles(const struct top_table *table)
{
    static const char *const titles[][TOP_VALUE_COUNT + 2] = {
        { "Own now", "Total now", "Own time", "Total time", "Module", "Function" },
        { "Own now", "Total now", "Own time", "Total time", "Module", "Line" },
        { "Own now", "Total now", "Own time", "Total time", "Module", "Called by" },
        { "Active", "GIL now", "CPU time", "GIL time", "Process", "Thread" },
        { "Active", "GIL now", "CPU time", "GIL wait", "Process", "Thread" },
        { "Own new", "Total new", "Own", "Total", "Module", "Function" },
        { "Own new", "Total new", "Own", "Total", "Module", "Line" },
        { "Own new", "Total new", "Own", "Total", "Module", "Called by" },
    };
    const struct live_totals_view *view = &table->live_totals.view;
    if (table->of_threads)
        return titles[3 + shows_wall_time(table)];
    return titles[5 * shows_amounts(table) + (view->callees.count ? 2 : view->key == RANK_BY_LINE)];
}

static const char *thread_name(const struct profile *profile, thread_id id)
{
    const struct thread_row *thread = &profile->recording->threads.items[id];
    if (!id)
        return "All threads";
    return thread->name ? tables_text(profile->tables, thread->name)
                        : profile_process_name(profile, thread->process);
}

void top_table_add_thread(const struct top_table *table, thread_id thread, struct buffer *out)
{
    const struct profile *profile = &table->live_totals.profile;
    buffer_add_text(out, thread_name(profile, thread));
    if (thread)
        buffer_printf(out, " (tid %u)", profile->recording->threads.items[thread].tid);
}

void top_table_add_name(const struct top_table *table, const struct top_row *row,
                        struct buffer *out)
{
    if (table->of_threads)
        top_table_add_thread(table, row->id, out);
    else
        buffer_add_text(out, row->name);
}

void top_table_add_place(const struct top_table *table, const struct top_row *row,
                         struct buffer *out)
{
    const struct profile *profile = &table->live_totals.profile;
    if (!table->of_threads) {
        frame_id frame = table->live_totals.rows.items[row->id].frame;
        buffer_add_text(out, table_module_name(profile, frame).text);
    } else if (row->id) {
        process_id process = profile->recording->threads.items[row->id].process;
        buffer_printf(out, "%s %u", profile_process_name(profile, process),
                      profile->recording->processes.items[process].pid);
    }
}

static bool passes_filter(struct top_table *table, const struct top_row *row, struct buffer *text)
{
    if (!table->filter.count)
        return true;
    text->count = 0;
    top_table_add_place(table, row, text);
    buffer_add_byte(text, '\n');
    top_table_add_name(table, row, text);
    return strcasestr(buffer_text(text), buffer_text(&table->filter)) != NULL;
}

// False for one that has had no time since the reset.
static bool make_row(const struct top_table *table, u32 id, struct top_row *out)
{
    const struct live_totals *live_totals = &table->live_totals;
    if (table->of_threads) {
        const struct live_totals_thread *thread = &live_totals->threads.items[id];
        const u64 *last_ns = shows_wall_time(table) ? thread->gil_wait_ns : thread->gil_ns;
        *out = (struct top_row){ id,
                                 thread_name(&live_totals->profile, id),
                                 { thread->cpu_ns[LIVE_TOTALS_RECENT],
                                   thread->gil_ns[LIVE_TOTALS_RECENT],
                                   thread->cpu_ns[LIVE_TOTALS_ALL], last_ns[LIVE_TOTALS_ALL] } };
        return thread->samples || !id;
    }
    const struct live_totals_row *row = &live_totals->rows.items[id];
    *out =
        (struct top_row){ id,
                          live_totals_row_name(live_totals, id),
                          { row->own_weight[LIVE_TOTALS_RECENT],
                            row->total_weight[LIVE_TOTALS_RECENT], row->own_weight[LIVE_TOTALS_ALL],
                            row->total_weight[LIVE_TOTALS_ALL] } };
    return row->total_weight[LIVE_TOTALS_ALL];
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct top_row *a = left, *b = right;
    const struct top_table *table = context;
    int order = table->of_threads ? compare_u64(!b->id, !a->id) : 0;
    const u32 ties[] = { table->sort, TOP_DEFAULT_SORT, TOP_VALUE_COUNT - 1 };
    for (size_t i = 0; i < array_count(ties) && !order; i++)
        order = compare_u64(b->values_ns[ties[i]], a->values_ns[ties[i]]);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : compare_u64(a->id, b->id);
}

void top_table_arrange(struct top_table *table)
{
    scoped(buffer_free) struct buffer text = { 0 };
    size_t count =
        table->of_threads ? table->live_totals.threads.count : table->live_totals.rows.count;
    table->rows.count = 0;
    for (u32 id = 0; id < count; id++) {
        struct top_row row;
        if (make_row(table, id, &row) && passes_filter(table, &row, &text))
            vector_push(&table->rows, row);
    }
    if (table->rows.count)
        qsort_r(table->rows.items, table->rows.count, sizeof(struct top_row), compare_rows, table);
}

static double percent_of_interval(const struct top_table *table, u64 time_ns)
{
    u64 span_ns = table->live_totals.span_ns[LIVE_TOTALS_RECENT];
    return span_ns ? 100.0 * (double)time_ns / (double)span_ns : 0;
}

// In at most seven columns, like "1.2 MiB", "120 MiB" or "12.3M".
static void format_amount(enum unit unit, u64 amount, char out[TOP_CELL_SIZE])
{
    bool is_bytes = unit == UNIT_BYTES;
    if (unit == UNIT_NANOSECONDS) {
        snprintf(out, TOP_CELL_SIZE, "%.3g s", (double)amount / NS_PER_S);
    } else if (amount < (is_bytes ? 1000 : 100000)) {
        snprintf(out, TOP_CELL_SIZE, "%" PRIu64 "%s", amount, is_bytes ? " B" : "");
    } else {
        const char *prefix = is_bytes ? "KMGTPE" : "kMGTPE";
        double step = is_bytes ? 1024 : 1000, value = (double)amount / step;
        for (; value >= 999.5; prefix++)
            value /= step;
        snprintf(out, TOP_CELL_SIZE, is_bytes ? "%.*f %ciB" : "%.*f%c", value < 9.95, value,
                 *prefix);
    }
}

const char *top_table_zero(const struct top_table *table, u32 index)
{
    enum unit unit = table->live_totals.profile.unit;
    if (!shows_amounts(table))
        return index < TOP_SHARE_COUNT ? "0.0%" : "0.000 s";
    return unit == UNIT_BYTES ? "0 B" : unit == UNIT_COUNT ? "0" : "0 s";
}

void top_table_value(const struct top_table *table, const struct top_row *row, u32 index,
                     char out[TOP_CELL_SIZE])
{
    u64 time_ns = row->values_ns[index];
    double percent = percent_of_interval(table, time_ns), seconds = (double)time_ns / NS_PER_S;
    if (!time_ns)
        *out = 0;
    else if (shows_amounts(table))
        format_amount(table->live_totals.profile.unit, time_ns, out);
    else if (index >= TOP_SHARE_COUNT)
        snprintf(out, TOP_CELL_SIZE, "%.*f s", seconds < 1000 ? 3 : 0, seconds);
    else if (percent < 0.05)
        snprintf(out, TOP_CELL_SIZE, "<0.1%%");
    else
        snprintf(out, TOP_CELL_SIZE, "%.*f%%", percent < 999.95, percent);
}

static struct top_figure share_figure(const struct top_table *table, const char *title,
                                      const u64 *times_ns)
{
    struct top_figure figure = { .title = title };
    snprintf(figure.value, sizeof(figure.value), "%.0f%%",
             percent_of_interval(table, times_ns[LIVE_TOTALS_RECENT]));
    return figure;
}

static struct top_figure count_figure(const char *title, u64 count, bool is_loss)
{
    struct top_figure figure = { .title = title, .is_warning = is_loss && count };
    snprintf(figure.value, sizeof(figure.value), "%" PRIu64, count);
    return figure;
}

static struct top_figure threads_figure(const struct live_totals *live_totals)
{
    u32 active = 0, seen = 0;
    for (size_t id = 1; id < live_totals->threads.count; id++) {
        const struct live_totals_thread *thread = &live_totals->threads.items[id];
        bool ran = thread->cpu_ns[LIVE_TOTALS_RECENT];
        active += ran;
        seen += ran || !live_totals->profile.recording->threads.items[id].end_ns;
    }
    struct top_figure figure = { .title = "Threads" };
    snprintf(figure.value, sizeof(figure.value), "%u of %u", active, seen);
    return figure;
}

static struct top_figure heap_figure(const struct top_table *table)
{
    static const char *const titles[] = {
        [HEAP_ALLOCATED] = "Allocated",
        [HEAP_ALLOCATIONS] = "Allocations",
        [HEAP_PEAK] = "Heap at peak",
        [HEAP_LIVE] = "Heap",
    };
    const struct profile *profile = &table->live_totals.profile;
    enum heap_measure measure = profile_heap_measure(profile);
    struct profile_counts before = { 0 };
    if (!heap_measure_is_held(measure))
        before = table->counts_at_reset;
    char amount[TOP_CELL_SIZE], error[TOP_CELL_SIZE];
    format_amount(profile->unit, profile->counts.weight - before.weight, amount);
    format_amount(profile->unit, standard_error(profile->counts.variance - before.variance), error);
    struct top_figure figure = { .title = titles[measure] };
    snprintf(figure.value, sizeof(figure.value), "%.16s ± %.16s", amount, error);
    return figure;
}

size_t top_table_figures(const struct top_table *table, struct top_figure out[TOP_FIGURE_MAX_COUNT])
{
    const struct live_totals *live_totals = &table->live_totals;
    const struct live_totals_thread *thread =
        &live_totals->threads.items[table->of_threads ? 0 : live_totals->view.thread];
    size_t count = 0;
    if (profile_heap_measure(&live_totals->profile))
        out[count++] = heap_figure(table);
    out[count++] = share_figure(table, "Active", thread->cpu_ns);
    if (live_totals->has_gil)
        out[count++] = share_figure(table, "GIL", thread->gil_ns);
    if (live_totals->has_gil && shows_wall_time(table))
        out[count++] = share_figure(table, "GIL wait", thread->gil_wait_ns);
    out[count++] = threads_figure(live_totals);

    const struct profile_counts *now = &live_totals->profile.counts,
                                *before = &table->counts_at_reset;
    struct losses losses = live_totals->profile.recording->losses;
    out[count++] = count_figure("Samples", now->samples - before->samples, false);
    out[count++] = count_figure("Lost", losses.samples - table->losses_at_reset.samples, true);
    const struct top_figure rare[] = {
        count_figure("Truncated",
                     now->by_status[STACK_TRUNCATED] - before->by_status[STACK_TRUNCATED], true),
        count_figure("Stack errors", now->by_status[STACK_ERROR] - before->by_status[STACK_ERROR],
                     true),
        count_figure("Lost symbols",
                     now->lost_symbols - min_u64(now->lost_symbols, before->lost_symbols), true),
        count_figure("Lost events", losses.events - table->losses_at_reset.events, true),
        count_figure("Lost allocations", live_totals->profile.heap.lost_allocations, true),
        count_figure("Lost frees", live_totals->profile.heap.lost_frees, true),
    };
    for (size_t i = 0; i < array_count(rare); i++) {
        if (rare[i].is_warning)
            out[count++] = rare[i];
    }
    return count;
}

void top_table_add_session(const struct top_table *table, struct buffer *out)
{
    const struct profile *profile = &table->live_totals.profile;
    const struct recording_file *file = profile->recording->files.items;
    u64 seconds = (table->live_totals.span_ns[LIVE_TOTALS_ALL] + NS_PER_S / 2) / NS_PER_S;
    const char *engine = tables_text(profile->tables, file->engine);
    if (shows_amounts(table))
        buffer_printf(out, "%s%s, %s, ",
                      profile->type ? profile_measure_title(profile) : profile->selection.type_name,
                      profile->type ? "" : " (not recorded)", engine);
    else
        buffer_printf(out, "%s time, %s at %u Hz, ", shows_wall_time(table) ? "Wall" : "CPU",
                      engine, file->rate_hz);
    if (seconds >= 3600)
        buffer_printf(out, "%" PRIu64 ":%02" PRIu64, seconds / 3600, seconds / 60 % 60);
    else
        buffer_printf(out, "%" PRIu64, seconds / 60);
    buffer_printf(out, ":%02" PRIu64, seconds % 60);
}
