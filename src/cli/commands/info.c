// stackline info
#include <inttypes.h>
#include <time.h>

#include "analysis/heap_remarks.h"
#include "analysis/measure.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/commands/info_json.h"
#include "cli/common/input.h"
#include "cli/common/selection_options.h"
#include "cli/common/text_table.h"
#include "cli/options/command.h"
#include "cli/report/remarks.h"
#include "cli/report/report.h"
#include "cli/report/rss.h"
#include "cli/report/weights.h"

enum { PROCESSES_SHOWN = 40 };

struct info_options {
    bool as_json;
    struct selection selection;
};

#define OPTION_VALUES struct info_options
static const struct option_row option_table[] = {
    { "json", 0, NULL, "the same as JSON, with every process", SETS_FLAG(as_json) },
    { "from", FROM_GROUP(selection_options, selection) },
    { "to", FROM_GROUP(selection_options, selection) },
    { 0 },
};
#undef OPTION_VALUES

static void add_session(struct columns *table, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    const struct recording_file *first = &recording->files.items[0];
    size_t size = 0;
    bool alike = true;
    for (size_t i = 0; i < recording->files.count; i++) {
        const struct recording_file *file = &recording->files.items[i];
        size += file->mapped.size;
        alike &= file->engine == first->engine && info_rate_hz(file) == info_rate_hz(first);
    }
    char started[64] = "unknown";
    time_t seconds = (time_t)(recording->start_unix_ns / NS_PER_S);
    struct tm local;
    if (seconds && localtime_r(&seconds, &local))
        strftime(started, sizeof(started), "%F %T %Z", &local);

    columns_add(table, "Recording");
    if (recording->files.count == 1)
        columns_add(table, "%s, %zu bytes, format %u", first->path, size, first->format_version);
    else
        columns_add(table, "%zu files, %zu bytes", recording->files.count, size);
    columns_add(table, "Command");
    columns_add(table, "%s", tables_text(profile->tables, first->command));
    columns_add(table, "Machine");
    columns_add(table, "%s, Linux %s, %u CPU%s", tables_text(profile->tables, first->host),
                tables_text(profile->tables, first->kernel), first->cpu_count,
                text_plural(first->cpu_count));
    columns_add(table, "Started");
    columns_add(table, "%s", started);
    columns_add(table, "Duration");
    columns_add_seconds(table, recording->duration_ns);
    columns_add(table, "Engine");
    scoped(memory_free) char *rate = text_format(" at %u Hz", first->rate_hz);
    columns_add(table, "%s%s%s", tables_text(profile->tables, first->engine),
                first->lacks_time ? "" : rate, alike ? "" : " in the first file; others differ");
}

static void add_measures(struct columns *table, const struct profile *profile)
{
    scoped(vector_release) measure_vector measures = { 0 };
    measure_list(profile->recording, &measures);
    scoped(buffer_free) struct buffer names = { 0 };
    for (size_t i = 0; i < measures.count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", measures.items[i].name);
    columns_add(table, "Measures");
    columns_add(table, "%s", buffer_text(&names));
    for (size_t i = 0; i < measures.count; i++) {
        const struct measure_entry *entry = &measures.items[i];
        if (!entry->type)
            continue;
        struct type_total total =
            measure_total(profile->recording, &profile->selection, entry->type);
        columns_add(table, "%s", "");
        bool has_error = profile->recording->sample_types.items[entry->type].heap;
        columns_add(table, "  %s: %s%s%s in %" PRIu64 " sample%s", entry->name,
                    unit_format(entry->unit, total.weight).text, has_error ? " ± " : "",
                    has_error ? unit_format(entry->unit, standard_error(total.variance)).text : "",
                    total.samples, text_plural(total.samples));
    }
}

static void add_count(struct columns *table, const char *title, u64 count)
{
    columns_add(table, "%s", title);
    columns_add(table, "%" PRIu64, count);
}

static void add_stacks(struct columns *table, const struct profile *profile,
                       enum stack_status status, const char *title)
{
    const struct profile_counts *counts = &profile->counts;
    u64 count = counts->by_status[status];
    if (count) {
        columns_add(table, "%s", title);
        columns_add(table, "%" PRIu64 " (%.2f%%)", count,
                    100.0 * (double)count / (double)counts->samples);
    } else {
        add_count(table, title, 0);
    }
    for (enum stack_end end = END_ROOT + 1; end < STACK_END_COUNT; end++) {
        if (stack_end_status(end) == status && counts->by_end[end]) {
            columns_add(table, "%s", "");
            columns_add(table, "  %" PRIu64 ": %s", counts->by_end[end],
                        recording_end_reason(profile->recording, end).text);
        }
    }
}

static void add_unattributed(struct columns *table, const struct unattributed_time *time)
{
    if (!time->total_ns)
        return;
    columns_add(table, "Unattributed");
    columns_add(table, "%.3f s of that", (double)time->total_ns / NS_PER_S);
    for (enum unattributed_cause cause = 0; cause < UNATTRIBUTED_CAUSE_COUNT; cause++) {
        if (time->by_cause_ns[cause]) {
            columns_add(table, "%s", "");
            columns_add(table, "  %.3f s: %s", (double)time->by_cause_ns[cause] / NS_PER_S,
                        unattributed_cause_name(cause));
        }
    }
}

static void add_trust(struct columns *table, const struct profile *profile)
{
    const struct profile_counts *counts = &profile->counts;
    columns_add(table, "Samples");
    columns_add(table, "%" PRIu64 ", for %s %s%s", counts->samples,
                profile_format(profile, counts->weight).text,
                profile->unit == UNIT_NANOSECONDS ? "of " : "", profile_measure_title(profile));
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (profile->selection.measure == MEASURE_WALL && counts->by_activity_ns[activity]) {
            columns_add(table, "%s", "");
            columns_add(table, "  %.3f s %s", (double)counts->by_activity_ns[activity] / NS_PER_S,
                        activity_name(activity));
        }
    }
    add_unattributed(table, &counts->unattributed);
    add_count(table, "Lost samples", profile->recording->losses.samples);
    add_count(table, "Lost events", profile->recording->losses.events);
    if (profile->recording->heap_types[HEAP_ALLOCATED]) {
        struct held_heap heap = info_heap_losses(profile);
        add_count(table, "Lost allocations", heap.lost_allocations);
        add_count(table, "Lost frees", heap.lost_frees);
    }
    add_stacks(table, profile, STACK_COMPLETE, "Complete stacks");
    add_stacks(table, profile, STACK_TRUNCATED, "Truncated stacks");
    add_stacks(table, profile, STACK_ERROR, "Stack errors");
    add_count(table, "Lost symbols", counts->lost_symbols);
    if (zones_any_named(&profile->recording->zones) || profile->recording->losses.zones) {
        add_count(table, "Zones", profile->recording->zones.count);
        add_count(table, "Lost zones", profile->recording->losses.zones);
    }
}

static void add_processes(const struct profile *profile, const struct ranking *processes,
                          const process_rss_vector *rss, size_t line_width, struct buffer *out)
{
    scoped(columns_free) struct columns table = columns_new("rrrrrll", line_width);
    columns_add_titles(&table, "PID|Parent|Threads|Samples|Peak RSS|Runtime|Command");
    for (size_t i = 0; i < min_u64(processes->rows.count, PROCESSES_SHOWN); i++) {
        const struct ranking_row *row = &processes->rows.items[i];
        const struct process_row *process = &profile->recording->processes.items[row->process];
        const char *command =
            process->command ? tables_text(profile->tables, process->command) : row->name;
        columns_add_id(&table, process->pid, process->inner_pid);
        columns_add(&table, "%u", process->ppid);
        columns_add(&table, "%u", row->thread_count);
        columns_add(&table, "%" PRIu64, row->total_samples);
        columns_add(&table, "%s", report_rss_peak(&rss->items[row->process]).text);
        columns_add(&table, "%s", tables_text(profile->tables, process->runtime));
        if (process->container)
            columns_add(&table, "%s (container %.12s)", command,
                        tables_text(profile->tables, process->container));
        else
            columns_add(&table, "%s", command);
    }
    buffer_add_byte(out, '\n');
    columns_print(&table, out);
    if (processes->rows.count > PROCESSES_SHOWN)
        buffer_printf(out, "  and %zu more, which --json lists\n",
                      processes->rows.count - PROCESSES_SHOWN);
}

static void write_text(const struct profile *profile, const struct ranking *processes,
                       const process_rss_vector *rss, struct output *out)
{
    scoped(columns_free) struct columns table = columns_new("ll", 0);
    add_session(&table, profile);
    add_measures(&table, profile);
    add_trust(&table, profile);
    columns_print(&table, &out->buffer);
    if (processes->rows.count)
        add_processes(profile, processes, rss, columns_of_terminal(out->fd), &out->buffer);
    report_add_oom_kills(profile, rss, &out->buffer);
    if (profile->recording->first_reader_note)
        buffer_add_byte(&out->buffer, '\n');
    remarks_add_notes(profile->recording, SIZE_MAX, &out->buffer);
}

// A profile gives unattributed time the samples that are missing. Here only those count that were
// taken.
static void keep_taken_samples(struct profile *profile)
{
    for (size_t i = 0; i < profile->totals.count; i++) {
        enum unattributed_cause cause;
        if (unattributed_cause_of(profile->tables, profile->totals.items[i].stack, &cause))
            profile->totals.items[i].samples = 0;
    }
}

static struct error *run(struct operands operands, const struct info_options *options)
{
    scoped(input_close) struct input input = { 0 };
    scoped(output_close) struct output out = { 0 };
    struct error *err = input_open(&input, operands.items, operands.count, &options->selection);
    if (!err)
        err = output_open(&out, "-", false);
    if (err)
        return err;

    keep_taken_samples(&input.profile);
    scoped(ranking_free) struct ranking processes;
    ranking_build(&processes, &input.profile, RANK_BY_PROCESS);
    scoped(vector_release) process_rss_vector rss = { 0 };
    rss_summarize(input.recording, &input.profile.selection, &rss);
    rss_join_reruns(input.recording, &rss);
    (options->as_json ? info_write_json : write_text)(&input.profile, &processes, &rss, &out);
    return output_finish(&out);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct info_options options = { .selection = { .frames = FRAMES_ALL, .root = ROOT_NONE } };
    struct operands operands;
    int status;
    if (!command_parse(command, argc, argv, &options, &operands, &status))
        return status;
    return cli_finish(run(operands, &options));
}

const struct command info_command = {
    .name = "info",
    .summary = "say what a recording holds, and how far to trust it",
    .usage = "[FILE...] [--json] [--from TIME] [--to TIME]",
    .description = "Says what recordings (default " DEFAULT_RECORDING ") hold, and what they lack.",
    .options = option_table,
    .operands = COMPLETE_FILE,
    .examples = "stackline info\n"
                "stackline info run.sl --json",
    .run = run_command,
};
