#include "cli/report/summary.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/waits/task_kinds.h"
#include "analysis/waits/task_ranking.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/report/function_tables.h"
#include "cli/report/growth.h"
#include "cli/report/heap.h"
#include "cli/report/remarks.h"
#include "cli/report/rss.h"
#include "cli/report/weights.h"
#include "cli/report/zones.h"

enum { TOP_ROWS = 7, FEW_ROWS = 3, NOTES_SHOWN = 8, TYPES_SHOWN = 4 };
enum { MOST_ZONES_RANKED = 20 * 1000 * 1000, LEAST_INSTANCES = 10, OUTLIER_FACTOR = 5 };

// A part of the summary of wall time. The one that explains most comes first.
struct section {
    struct buffer text;
    u64 weight;
    const char *next; // The options of the report that goes on from it.
};

static const char *add_functions(const struct profile *profile, size_t line_width,
                                 struct buffer *out)
{
    return table_print_top(profile, line_width, out) ? "--by tree --frames own" : "--by tree";
}

static struct section cpu_section(const struct profile *wall, size_t line_width)
{
    struct section section = { .weight = wall->counts.by_activity_ns[STATE_ON_CPU] };
    if (!section.weight)
        return section;
    scoped(profile_close) struct profile cpu;
    error_free(profile_open_as(&cpu, wall, MEASURE_CPU));
    buffer_printf(&section.text, "On the CPU: %.3f s\n", (double)section.weight / NS_PER_S);
    section.next = table_print_top(&cpu, line_width, &section.text)
                       ? "--by tree --frames own --measure cpu"
                       : "--by tree --measure cpu";
    return section;
}

static void add_gil(const struct profile *profile, size_t line_width, struct buffer *out)
{
    scoped(gil_blame_free) struct gil_blame blame;
    gil_blame_build(&blame, profile);
    buffer_printf(out, "Of that, waiting for the GIL: %.3f s\n", (double)blame.weight / NS_PER_S);
    report_add_gil_rows(profile, &blame, min_u64(blame.rows.count, FEW_ROWS), line_width, out);
    buffer_add_byte(out, '\n');
}

static void add_locks(const struct profile *profile, size_t line_width, struct buffer *out)
{
    scoped(locks_free) struct locks locks;
    locks_build(&locks, profile);
    size_t count = 1;
    while (count < min_u64(locks.rows.count, FEW_ROWS) &&
           locks.rows.items[count].weight >= locks.weight / 20)
        count++;
    buffer_printf(out, "Contending for locks: %.3f s\n", (double)locks.weight / NS_PER_S);
    report_add_locks(profile, &locks, count, line_width, out);
    buffer_add_byte(out, '\n');
}

// A blocked event loop holds up all its tasks, so that comes before all else.
static struct section wait_section(const struct profile *profile, size_t line_width)
{
    scoped(waits_free) struct waits waits;
    waits_build(&waits, profile);
    u64 duration_ns = profile->recording->duration_ns;
    struct section section = { .weight = waits.weight - waits.by_kind[WAIT_IDLE],
                               .next = "--by wait" };
    u64 contention_ns = waits.by_kind[WAIT_CONTENTION];
    if (contention_ns > max_u64(section.weight / 5, duration_ns / 50)) {
        add_locks(profile, line_width, &section.text);
        section.next = "--by lock";
    }
    buffer_printf(&section.text, "Off the CPU: %.3f s, summed over %u thread%s\n",
                  (double)waits.weight / NS_PER_S, profile->counts.threads,
                  text_plural(profile->counts.threads));
    // A hundredth of next to nothing is no news.
    double least_percent =
        fmin(fmax(1, 0.5 * (double)duration_ns / (double)max_u64(section.weight, 1)), 10);
    report_add_waits(profile, &waits, (struct row_limit){ TOP_ROWS, least_percent }, FEW_ROWS,
                     line_width, &section.text);
    buffer_add_byte(&section.text, '\n');
    if (profile->counts.by_activity_ns[ACTIVITY_GIL] > duration_ns / 50) {
        add_gil(profile, line_width, &section.text);
        section.next = "--by gil";
    }
    if (waits.blocked_loop_weight > duration_ns / 10)
        section.weight = UINT64_MAX;
    return section;
}

// An event loop's thread only ever waits in epoll; it is the tasks that say what for.
static struct section task_section(const struct profile *wall, u64 of_others, size_t line_width)
{
    struct section section = { .next = "--by task" };
    if (!task_kinds_of(wall->recording))
        return section;
    scoped(profile_close) struct profile tasks;
    error_free(profile_open_as(&tasks, wall, MEASURE_TASK));
    if (tasks.counts.weight <= wall->recording->duration_ns / 10)
        return section;
    scoped(ranking_free) struct ranking ranking;
    task_ranking_build(&ranking, &tasks);
    struct ranking_row *rows = ranking.rows.items;
    for (size_t i = 0; i < ranking.rows.count; i++)
        section.weight += rows[i].self_weight - rows[i].idle_weight;
    size_t count = 0;
    for (size_t i = 0; i < ranking.rows.count && count < TOP_ROWS; i++) {
        if (rows[i].self_weight > section.weight / 100)
            rows[count++] = rows[i];
    }
    // What they did on their threads is in the other sections, or else it was idle.
    u64 on_threads = min_u64(tasks.counts.weight - tasks.counts.suspended_weight, of_others);
    section.weight -= min_u64(section.weight, on_threads);
    buffer_printf(&section.text, "In %s: %.3f s\n", task_kinds_title(wall->recording),
                  (double)tasks.counts.weight / NS_PER_S);
    report_add_tasks(&tasks, &ranking, count, line_width, &section.text);
    buffer_add_byte(&section.text, '\n');
    return section;
}

static int compare_sections(const void *a, const void *b)
{
    return compare_u64(((const struct section *)b)->weight, ((const struct section *)a)->weight);
}

// In one table, idle threads would bury all work under the kernel's few functions that wait.
static const char *add_wall_time(const struct profile *profile, size_t line_width,
                                 struct buffer *out)
{
    struct section waits = wait_section(profile, line_width),
                   cpu = cpu_section(profile, line_width);
    u64 of_both = cpu.weight + min_u64(waits.weight, profile->counts.weight);
    struct section sections[] = { waits, cpu, task_section(profile, of_both, line_width) };
    qsort(sections, array_count(sections), sizeof(*sections), compare_sections);
    const char *next = NULL;
    for (size_t i = 0; i < array_count(sections); i++) {
        next = next ?: sections[i].text.count ? sections[i].next : NULL;
        buffer_add_text(out, buffer_text(&sections[i].text));
        buffer_free(&sections[i].text);
    }
    const char *unseen = task_kinds_unseen(profile->recording);
    if (unseen)
        buffer_printf(out, "%s\n\n", unseen);
    return next;
}

static void add_type(const struct profile *profile, size_t line_width, struct buffer *out)
{
    profile_add_headline(profile, out);
    buffer_add_byte(out, '\n');
    add_functions(profile, line_width, out);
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

static const char *add_tables(const struct profile *profile, size_t line_width, struct buffer *out)
{
    const struct profile_counts *counts = &profile->counts;
    profile_add_headline(profile, out);
    buffer_add_byte(out, '\n');
    if (profile->type || profile->selection.tasks_only ||
        counts->by_activity_ns[STATE_ON_CPU] == counts->weight)
        return add_functions(profile, line_width, out);
    buffer_add_byte(out, '\n');
    return add_wall_time(profile, line_width, out);
}

// Of the zones that ran often, the instances that took far longer than the others. False if none
// did.
static bool add_outliers(const struct profile *profile, const struct zone_ranking *ranking,
                         const char *operands, size_t line_width, struct buffer *out)
{
    size_t group_count = profile->recording->zones.events.count;
    scoped(memory_free) bool *groups = alloc_zeroed(group_count, sizeof(bool));
    scoped(memory_free) u64 *usual_ns = alloc_zeroed(group_count, sizeof(u64));
    bool any = false;
    for (size_t i = 0; i < ranking->zones.count; i++) {
        const struct zone_row *row = &ranking->zones.items[i];
        zone_group_id group = zone_event_of(profile, row->event).group;
        usual_ns[group] =
            max_u64(row->median_ns + row->suspended_ns / max_u64(row->count, 1), NS_PER_MS);
        groups[group] = row->count >= LEAST_INSTANCES &&
                        row->lengths.max + row->suspended_ns > OUTLIER_FACTOR * usual_ns[group];
        any |= groups[group];
    }
    if (!any)
        return false;
    scoped(slowest_free) struct slowest slowest;
    slowest_build(&slowest, profile, FEW_ROWS, groups);
    size_t count = 0;
    for (const struct zone_instance *at = slowest.instances.items; count < slowest.instances.count;
         at++, count++) {
        if (at->duration_ns <= OUTLIER_FACTOR * usual_ns[zone_event_of(profile, at->event).group])
            break;
    }
    if (!count)
        return false;
    buffer_add_text(out, "Far slower than usual\n");
    report_add_slowest(profile, &slowest, count, operands, line_width, out);
    buffer_add_byte(out, '\n');
    return true;
}

// Reading them all back must not hold up the end of a recording.
static const char *add_zones(const struct profile *profile, const char *operands, size_t line_width,
                             struct buffer *out)
{
    u64 count = profile->recording->zones.count;
    if (count > MOST_ZONES_RANKED) {
        buffer_printf(out, "Zones: %" PRIu64 "\n\n", count);
        return "--by zone";
    }
    scoped(zone_ranking_free) struct zone_ranking ranking;
    zone_ranking_build(&ranking, profile);
    report_add_zones(profile, &ranking, min_u64(ranking.zones.count, TOP_ROWS), line_width, out);
    buffer_add_byte(out, '\n');
    return add_outliers(profile, &ranking, operands, line_width, out) ? "--by zone --slowest 5"
                                                                      : "--by zone";
}

struct next_step summary_print(const struct profile *profile, const char *operands, FILE *out)
{
    scoped(buffer_free) struct buffer text = { 0 };
    size_t line_width = columns_of_terminal(fileno(out));
    buffer_add_byte(&text, '\n');
    struct next_step next = { .report_options = "--by tree" };
    if (profile->totals.count && !profile_heap_measure(profile))
        next.report_options = add_tables(profile, line_width, &text);
    summary_add_heap(profile, line_width, &text);
    add_other_types(profile, line_width, &text);
    if (profile->recording->zones.count)
        next.report_options = add_zones(profile, operands, line_width, &text);

    size_t before_warnings = text.count;
    report_add_rss(profile, &text);
    next.needs_idle = remarks_add_idle_hint(profile, &text) && !profile->recording->zones.count;
    remarks_add_unnamed(profile, &text);
    remarks_add_losses(profile, &text);
    remarks_add_notes(profile->recording, NOTES_SHOWN, &text);
    if (text.count > before_warnings)
        buffer_add_byte(&text, '\n');
    fwrite(text.items, 1, text.count, out);
    return next;
}
