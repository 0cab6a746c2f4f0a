// stackline info
#include <inttypes.h>
#include <time.h>

#include "analysis/heap_remarks.h"
#include "analysis/measure.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/common/input.h"
#include "cli/common/selection_options.h"
#include "cli/common/text_table.h"
#include "cli/options/command.h"
#include "cli/report/remarks.h"
#include "cli/report/report.h"
#include "cli/report/rss.h"
#include "cli/report/weights.h"
#include "export/encode/json.h"

enum { PROCESSES_SHOWN = 40 };

struct info_options {
    bool as_json;
    struct selection selection;
};

#define OPTION_VALUES struct info_options
// The result has no blocks, and so nothing to free.
static struct held_heap heap_losses(const struct profile *profile)
{
    struct held_heap heap;
    held_heap_find(&heap, profile->recording, selection_heap_scope(&profile->selection),
                   HEAP_ALLOCATED);
    return heap;
}

static const struct option_row option_table[] = {
    { "json", 0, NULL, "the same as JSON, with every process", SETS_FLAG(as_json) },
    { "from", FROM_GROUP(selection_options, selection) },
    { "to", FROM_GROUP(selection_options, selection) },
    { 0 },
};
#undef OPTION_VALUES

static void put_string(struct json *json, const struct profile *profile, const char *key,
                       string_id text)
{
    json_put_text(json, key, tables_text(profile->tables, text));
}

static void put_process(struct json *json, const struct profile *profile,
                        const struct ranking_row *row, const struct process_rss *rss)
{
    const struct process_row *process = &profile->recording->processes.items[row->process];
    json_begin_object(json);
    json_put_uint(json, "pid", process->pid);
    json_put_uint(json, "ppid", process->ppid);
    json_key(json, "inner_pid");
    if (process->inner_pid)
        json_uint(json, process->inner_pid);
    else
        json_null(json);
    put_string(json, profile, "exe", process->exe);
    put_string(json, profile, "program", process->program);
    put_string(json, profile, "command", process->command);
    put_string(json, profile, "runtime", process->runtime);
    put_string(json, profile, "container", process->container);
    put_string(json, profile, "service", process->service);
    put_string(json, profile, "container_name", process->container_name);
    put_string(json, profile, "pod", process->pod);
    put_string(json, profile, "pod_namespace", process->pod_namespace);
    json_put_uint(json, "samples", row->total_samples);
    json_put_uint(json, "threads", row->thread_count);
    report_put_rss(json, &rss[row->process]);
    json_end_object(json);
}

static void put_trust(struct json *json, const struct profile *profile)
{
    const struct profile_counts *counts = &profile->counts;
    const struct recording *recording = profile->recording;
    json_put_uint(json, "samples", counts->samples);
    json_put_uint(json, "lost_samples", recording->losses.samples);
    json_put_uint(json, "lost_events", recording->losses.events);
    if (recording->heap_types[HEAP_ALLOCATED]) {
        struct held_heap heap = heap_losses(profile);
        json_put_uint(json, "lost_allocations", heap.lost_allocations);
        json_put_uint(json, "lost_frees", heap.lost_frees);
    }
    json_put_uint(json, "complete_stacks", counts->by_status[STACK_COMPLETE]);
    json_put_uint(json, "truncated_stacks", counts->by_status[STACK_TRUNCATED]);
    json_put_uint(json, "error_stacks", counts->by_status[STACK_ERROR]);
    json_key(json, "reasons");
    json_begin_object(json);
    for (enum stack_end end = END_ROOT + 1; end < STACK_END_COUNT; end++) {
        if (counts->by_end[end])
            json_put_uint(json, recording_end_reason(recording, end).text, counts->by_end[end]);
    }
    json_end_object(json);
    json_put_uint(json, "lost_symbols", counts->lost_symbols);
    json_put_uint(json, "zones", recording->zones.count);
    json_put_uint(json, "lost_zones", recording->losses.zones);

    json_key(json, "warnings");
    json_begin_array(json);
    for (size_t i = 0; i < recording->notes.count; i++)
        json_text(json, tables_text(profile->tables, recording->notes.items[i]));
    json_end_array(json);
}

static void put_times(struct json *json, const struct profile *profile)
{
    const struct profile_counts *counts = &profile->counts;
    bool has_waits = recording_has_waits(profile->recording);
    json_put_bool(json, "idle", has_waits);
    json_put_seconds(json, "cpu_s", counts->by_activity_ns[STATE_ON_CPU]);
    json_put_seconds(json, "unattributed_s", counts->unattributed.total_ns);
    json_key(json, "unattributed");
    json_begin_object(json);
    for (enum unattributed_cause cause = 0; cause < UNATTRIBUTED_CAUSE_COUNT; cause++) {
        if (counts->unattributed.by_cause_ns[cause])
            json_put_seconds(json, unattributed_cause_name(cause),
                             counts->unattributed.by_cause_ns[cause]);
    }
    json_end_object(json);
    if (!has_waits)
        return;
    json_put_seconds(json, "off_cpu_s", counts->weight - counts->by_activity_ns[STATE_ON_CPU]);
    json_put_seconds(json, "gil_wait_s", counts->by_activity_ns[ACTIVITY_GIL]);
    report_put_states(json, profile);
}

static void put_measures(struct json *json, const struct profile *profile)
{
    scoped(vector_release) measure_vector measures = { 0 };
    measure_list(profile->recording, &measures);
    json_put_text(json, "measure", profile_measure_name(profile));
    json_key(json, "measures");
    json_begin_object(json);
    for (size_t i = 0; i < measures.count; i++) {
        const struct measure_entry *entry = &measures.items[i];
        json_key(json, entry->name);
        json_begin_object(json);
        json_put_text(json, "unit", unit_name(entry->unit));
        if (entry->type) {
            struct type_total total =
                measure_total(profile->recording, &profile->selection, entry->type);
            json_put_uint(json, "samples", total.samples);
            weight_put(json, entry->unit, "total", total.weight);
            if (profile->recording->sample_types.items[entry->type].heap)
                json_put_uint(json, "total_error", standard_error(total.variance));
            weight_put(json, entry->unit, "period",
                       profile->recording->sample_types.items[entry->type].period);
        }
        json_end_object(json);
    }
    json_end_object(json);
}

static u32 rate_of(const struct recording_file *file)
{
    return file->lacks_time ? 0 : file->rate_hz;
}

static void put_file(struct json *json, const struct profile *profile,
                     const struct recording_file *file)
{
    json_begin_object(json);
    json_put_text(json, "path", file->path);
    json_put_uint(json, "bytes", file->mapped.size);
    put_string(json, profile, "engine", file->engine);
    json_put_uint(json, "rate_hz", rate_of(file));
    json_put_seconds(json, "offset_s", file->offset_ns);
    json_put_seconds(json, "duration_s", file->duration_ns);
    json_put_bool(json, "finished", file->finished);
    json_put_uint(json, "damaged_chunks", file->damaged_chunks);
    json_end_object(json);
}

static void write_json(const struct profile *profile, const struct ranking *processes,
                       const process_rss_vector *rss, struct output *out)
{
    const struct recording *recording = profile->recording;
    const struct recording_file *first = &recording->files.items[0];
    struct json json = { .out = out };
    json_begin_object(&json);
    json_put_uint(&json, "format_version", first->format_version);
    put_string(&json, profile, "engine", first->engine);
    json_put_uint(&json, "rate_hz", rate_of(first));
    put_string(&json, profile, "command", first->command);
    put_string(&json, profile, "host", first->host);
    put_string(&json, profile, "kernel", first->kernel);
    json_put_uint(&json, "cpus", first->cpu_count);
    json_put_seconds(&json, "start_unix_s", recording->start_unix_ns);
    json_put_seconds(&json, "duration_s", recording->duration_ns);
    put_measures(&json, profile);
    put_times(&json, profile);
    put_trust(&json, profile);

    json_key(&json, "files");
    json_begin_array(&json);
    for (size_t i = 0; i < recording->files.count; i++)
        put_file(&json, profile, &recording->files.items[i]);
    json_end_array(&json);
    json_key(&json, "processes");
    json_begin_array(&json);
    for (size_t i = 0; i < processes->rows.count; i++)
        put_process(&json, profile, &processes->rows.items[i], rss->items);
    json_end_array(&json);
    json_end_object(&json);
    buffer_add_byte(&out->buffer, '\n');
}

static void add_session(struct columns *table, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    const struct recording_file *first = &recording->files.items[0];
    size_t size = 0;
    bool alike = true;
    for (size_t i = 0; i < recording->files.count; i++) {
        const struct recording_file *file = &recording->files.items[i];
        size += file->mapped.size;
        alike &= file->engine == first->engine && rate_of(file) == rate_of(first);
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
        struct held_heap heap = heap_losses(profile);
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
    (options->as_json ? write_json : write_text)(&input.profile, &processes, &rss, &out);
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
