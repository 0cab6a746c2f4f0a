#include "cli/commands/info_json.h"

#include "analysis/measure.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/report/remarks.h"
#include "cli/report/report.h"
#include "cli/report/weights.h"
#include "export/encode/json.h"

struct held_heap info_heap_losses(const struct profile *profile)
{
    struct held_heap heap;
    held_heap_find(&heap, profile->recording, selection_heap_scope(&profile->selection),
                   HEAP_ALLOCATED);
    return heap;
}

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
        struct held_heap heap = info_heap_losses(profile);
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

u32 info_rate_hz(const struct recording_file *file)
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
    json_put_uint(json, "rate_hz", info_rate_hz(file));
    json_put_seconds(json, "offset_s", file->offset_ns);
    json_put_seconds(json, "duration_s", file->duration_ns);
    json_put_bool(json, "finished", file->finished);
    json_put_uint(json, "damaged_chunks", file->damaged_chunks);
    json_end_object(json);
}

void info_write_json(const struct profile *profile, const struct ranking *processes,
                     const process_rss_vector *rss, struct output *out)
{
    const struct recording *recording = profile->recording;
    const struct recording_file *first = &recording->files.items[0];
    struct json json = { .out = out };
    json_begin_object(&json);
    json_put_uint(&json, "format_version", first->format_version);
    put_string(&json, profile, "engine", first->engine);
    json_put_uint(&json, "rate_hz", info_rate_hz(first));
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
