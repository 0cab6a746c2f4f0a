// The Firefox Profiler's processed format, as src/types/profile.ts in its source describes it.
#include <stdio.h>

#include "base/scope.h"
#include "export/firefox_tables.h"
#include "export/format.h"
#include "export/remarks.h"
#include "export/span.h"
#include "export/track_reader.h"

// Later versions are read by Mozilla's viewer alone; Perfetto imports this one too.
enum { PROCESSED_VERSION = 64, GECKO_VERSION = 34 };

// The first grey one is the viewer's default.
static const struct category {
    const char *name;
    const char *color;
} categories[FUNCTION_KIND_COUNT] = {
    [FUNCTION_NATIVE] = { "Native", "blue" },   [FUNCTION_PYTHON] = { "Python", "yellow" },
    [FUNCTION_KERNEL] = { "Kernel", "orange" }, [FUNCTION_JIT] = { "JIT", "green" },
    [FUNCTION_MARK] = { "Other", "grey" },      [FUNCTION_ROOT] = { "Program", "darkgrey" },
};

enum sample_column { COLUMN_STACK, COLUMN_TIME, COLUMN_WEIGHT, COLUMN_CPU, SAMPLE_COLUMN_COUNT };

struct row {
    u32 stack; // 0 ends a run of samples.
    u64 since_last_us;
    u64 cpu_since_last_us;
};

static void put_milliseconds(struct json *json, const char *key, u64 time_ns)
{
    json_key(json, key);
    json_fixed(json, time_ns, 6);
}

static void put_empty_list(struct json *json, const char *key)
{
    json_key(json, key);
    json_begin_array(json);
    json_end_array(json);
}

static void put_categories(struct json *json)
{
    json_key(json, "categories");
    json_begin_array(json);
    for (size_t i = 0; i < array_count(categories); i++) {
        json_begin_object(json);
        json_put_text(json, "name", categories[i].name);
        json_put_text(json, "color", categories[i].color);
        json_key(json, "subcategories");
        json_begin_array(json);
        json_text(json, "Other");
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void add_info(struct json *json, const char *label, const char *value)
{
    json_begin_object(json);
    json_put_text(json, "label", label);
    json_put_text(json, "format", "string");
    json_put_text(json, "value", value);
    json_end_object(json);
}

// A section of the viewer's "Profile Info" panel.
static void put_info(struct json *json, const struct profile *profile)
{
    const struct recording_file *file = &profile->recording->files.items[0];
    scoped(interner_free) struct interner remarks = { 0 };
    remarks_collect(profile, &remarks);

    json_key(json, "extra");
    json_begin_array(json);
    json_begin_object(json);
    json_put_text(json, "label", "stackline");
    json_key(json, "entries");
    json_begin_array(json);
    add_info(json, "Engine", tables_text(profile->tables, file->engine));
    for (u32 id = 1; id < interner_count(&remarks); id++)
        add_info(json, "Note", interner_text(&remarks, id));
    json_end_array(json);
    json_end_object(json);
    json_end_array(json);
}

static void put_meta(struct json *json, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    const struct recording_file *file = &recording->files.items[0];
    json_key(json, "meta");
    json_begin_object(json);
    json_put_uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_put_uint(json, "version", GECKO_VERSION);
    json_put_text(json, "product", tables_text(profile->tables, file->command));
    json_put_text(json, "oscpu", "Linux");
    json_put_uint(json, "logicalCPUs", file->cpu_count);
    put_milliseconds(json, "interval", NS_PER_S / file->rate_hz);
    put_milliseconds(json, "startTime", recording->start_unix_ns);
    json_put_uint(json, "processType", 0);
    json_put_uint(json, "stackwalk", 1);
    // Without these the viewer asks Mozilla's servers about the libraries.
    json_put_bool(json, "symbolicated", true);
    json_put_bool(json, "symbolicationNotSupported", true);
    json_put_bool(json, "sourceCodeIsNotOnSearchfox", true);

    json_key(json, "sampleUnits");
    json_begin_object(json);
    json_put_text(json, "time", "ms");
    json_put_text(json, "eventDelay", "ms");
    json_put_text(json, "threadCPUDelta", "µs");
    json_end_object(json);

    put_categories(json);
    put_empty_list(json, "markerSchema");
    put_info(json, profile);
    json_end_object(json);
}

static void write_cell(struct json *json, enum sample_column column, struct row row)
{
    if (column == COLUMN_TIME)
        json_fixed(json, row.since_last_us, 3);
    else if (column == COLUMN_WEIGHT)
        json_uint(json, row.stack != 0);
    else if (column == COLUMN_CPU)
        json_uint(json, row.cpu_since_last_us);
    else if (row.stack)
        json_uint(json, row.stack - 1);
    else
        json_null(json);
}

// The viewer lets a sample last until the next one, so each run of samples ends in a row with no
// stack and no weight. Returns the number of rows.
static u64 write_column(struct json *json, enum sample_column column, struct track_reader *in,
                        const struct stack_table *table)
{
    struct span_clock clock = { 0 };
    struct span last = { 0 };
    u64 rows = 0;
    for (;;) {
        struct track_sample sample;
        bool more = track_reader_next(in, &sample);
        struct span span = { 0 };
        if (more)
            span = span_place(&clock, sample.time_ns, sample.weight_ns);

        u64 busy_us = last.end_us - last.start_us;
        if (rows && !span.follows) {
            write_cell(json, column, (struct row){ 0, busy_us, busy_us });
            rows++;
            busy_us = 0;
        }
        if (!more)
            return rows;
        u32 stack = table->by_stack_id.items[sample.stack];
        u64 idle_us = span.start_us - last.end_us;
        write_cell(json, column, (struct row){ stack, busy_us + idle_us, busy_us });
        rows++;
        last = span;
    }
}

static void put_samples(struct json *json, const struct track *track, struct track_reader *in,
                        const struct stack_table *table)
{
    static const char *const names[SAMPLE_COLUMN_COUNT] = {
        "stack",
        "timeDeltas",
        "weight",
        "threadCPUDelta",
    };
    json_key(json, "samples");
    json_begin_object(json);
    u64 rows = 0;
    for (enum sample_column column = 0; column < SAMPLE_COLUMN_COUNT; column++) {
        track_reader_start(in, track);
        json_key(json, names[column]);
        json_begin_array(json);
        rows = write_column(json, column, in, table);
        json_end_array(json);
    }
    json_put_text(json, "weightType", "samples");
    json_put_uint(json, "length", rows);
    json_end_object(json);
}

static void put_markers(struct json *json)
{
    static const char *const columns[] = {
        "data", "name", "startTime", "endTime", "phase", "category",
    };
    json_key(json, "markers");
    json_begin_object(json);
    for (size_t i = 0; i < array_count(columns); i++)
        put_empty_list(json, columns[i]);
    json_put_uint(json, "length", 0);
    json_end_object(json);
}

// Ids are text here, so a repeated one can be "42.1".
static void put_id(struct json *json, const char *key, struct track_id id)
{
    char text[24];
    if (id.repeat)
        snprintf(text, sizeof(text), "%u.%u", id.real, id.repeat);
    else
        snprintf(text, sizeof(text), "%u", id.real);
    json_put_text(json, key, text);
}

static void write_thread(struct json *json, const struct track *track, struct track_reader *in,
                         const struct stack_table *table)
{
    const struct profile *profile = table->profile;
    const struct thread_row *thread = &profile->recording->threads.items[track->thread];
    const struct process_row *process = &profile->recording->processes.items[track->process];
    json_begin_object(json);
    json_put_text(json, "name", profile_thread_name(profile, track->thread));
    json_put_text(json, "processName", profile_process_name(profile, track->process));
    json_put_text(json, "processType", "default");
    json_put_bool(json, "isMainThread", track->is_main);
    put_id(json, "pid", track->pid);
    put_id(json, "tid", track->tid);
    put_milliseconds(json, "processStartupTime", process->start_ns);
    put_milliseconds(json, "processShutdownTime", process->end_ns);
    put_milliseconds(json, "registerTime", thread->start_ns);
    put_milliseconds(json, "unregisterTime", thread->end_ns);
    put_empty_list(json, "pausedRanges");
    put_samples(json, track, in, table);
    put_markers(json);
    json_end_object(json);
}

struct error *firefox_write(const struct profile *profile, struct output *out)
{
    scoped(stack_table_free) struct stack_table table;
    stack_table_build(&table, profile, DETAIL_FULL);
    scoped(tracks_free) struct tracks tracks;
    tracks_build(&tracks, profile);
    scoped(track_reader_free) struct track_reader in = { .tracks = &tracks };

    struct json json = { .out = out };
    json_begin_object(&json);
    put_meta(&json, profile);
    firefox_put_tables(&json, &table);
    json_key(&json, "threads");
    json_begin_array(&json);
    for (size_t i = 0; i < tracks.list.count; i++)
        write_thread(&json, &tracks.list.items[i], &in, &table);
    // The viewer refuses a profile that has no thread.
    if (!tracks.list.count)
        write_thread(&json, &(struct track){ .is_main = true }, &in, &table);
    json_end_array(&json);
    json_end_object(&json);
    buffer_add_byte(&out->buffer, '\n');
    return NULL;
}
