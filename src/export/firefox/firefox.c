// The Firefox Profiler's processed format, as src/types/profile.ts in its source describes it.
#include "export/firefox/firefox.h"

#include <stdio.h>

#include "base/scope.h"
#include "export/common/warnings.h"
#include "export/firefox/counters.h"
#include "export/firefox/markers.h"
#include "export/firefox/tables.h"
#include "export/timeline/span.h"
#include "export/timeline/track_reader.h"

// Later versions are read by Mozilla's viewer alone; Perfetto imports this one too.
enum { PROCESSED_VERSION = 64, GECKO_VERSION = 34 };
enum { ALL_VISIBLE_UP_TO = 32 };

enum sample_column { COLUMN_STACK, COLUMN_TIME, COLUMN_WEIGHT, COLUMN_CPU, SAMPLE_COLUMN_COUNT };

struct row {
    u32 stack; // 0 ends a run of samples.
    u64 since_last_us;
    u64 cpu_since_last_us;
    u64 weight, count;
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

// The first grey one is the viewer's default.
static void put_categories(struct json *json, const struct categories *categories)
{
    static const struct {
        const char *name, *color;
    } kinds[FUNCTION_KIND_COUNT] = {
        [FUNCTION_NATIVE] = { "Native", "blue" },    [FUNCTION_KERNEL] = { "Kernel", "orange" },
        [FUNCTION_JIT] = { "JIT", "green" },         [FUNCTION_MARK] = { "Other", "grey" },
        [FUNCTION_ROOT] = { "Program", "darkgrey" },
    };
    static const char *const colors[LANGUAGE_COLOURS] = { "yellow", "purple", "magenta", "brown",
                                                          "lightblue" };
    json_key(json, "categories");
    json_begin_array(json);
    for (size_t i = 0; i < categories->list.count; i++) {
        const struct category *category = &categories->list.items[i];
        bool is_language = category->kind == FUNCTION_MANAGED;
        json_begin_object(json);
        json_put_text(json, "name",
                      is_language ? category->language.title : kinds[category->kind].name);
        json_put_text(json, "color",
                      is_language ? colors[category->colour] : kinds[category->kind].color);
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
    scoped(interner_free) struct interner warnings = { 0 };
    warnings_collect(profile, &warnings);

    json_key(json, "extra");
    json_begin_array(json);
    json_begin_object(json);
    json_put_text(json, "label", "stackline");
    json_key(json, "entries");
    json_begin_array(json);
    add_info(json, "Measure", profile_measure_title(profile));
    if (profile->unit == UNIT_COUNT)
        add_info(json, "Unit", "What the viewer calls samples is the count of that measure");
    add_info(json, "Engine", tables_text(profile->tables, file->engine));
    for (u32 id = 1; id < interner_count(&warnings); id++)
        add_info(json, "Note", interner_text(&warnings, id));
    json_end_array(json);
    json_end_object(json);
    json_end_array(json);
}

static bool has_gil_track(const struct states *states, const struct track *track)
{
    return track->starts_process && states_has_holds(states, track->process);
}

// The viewer would hide the tracks that use little CPU, which may well have waits, zones or events.
static void put_visible_threads(struct json *json, const struct tracks *tracks,
                                const struct firefox_markers *markers)
{
    const struct states *states = &markers->states;
    size_t count = tracks->list.count;
    bool has_more_than_cpu = states->runs.count || markers->zones.any || tracks->profile->type;
    if (!has_more_than_cpu || !count || count > ALL_VISIBLE_UP_TO)
        return;
    for (size_t i = 0; i < tracks->list.count; i++)
        count += has_gil_track(states, &tracks->list.items[i]);
    json_key(json, "initialVisibleThreads");
    json_begin_array(json);
    for (size_t i = 0; i < count; i++)
        json_uint(json, i);
    json_end_array(json);
}

static void put_meta(struct json *json, const struct tracks *tracks,
                     const struct categories *categories, const struct firefox_markers *markers)
{
    const struct profile *profile = tracks->profile;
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

    put_categories(json, categories);
    firefox_put_marker_schema(json, markers);
    put_visible_threads(json, tracks, markers);
    put_info(json, profile);
    json_end_object(json);
}

static bool counts_samples(const struct profile *profile)
{
    return profile->selection.measure == MEASURE_CPU;
}

// The viewer has no word for a count but "samples".
static const char *weight_type(const struct profile *profile)
{
    if (counts_samples(profile) || profile->unit == UNIT_COUNT)
        return "samples";
    return profile->unit == UNIT_BYTES ? "bytes" : "tracing-ms";
}

static void write_cell(struct json *json, const struct profile *profile, enum sample_column column,
                       struct row row)
{
    if (column == COLUMN_TIME)
        json_fixed(json, row.since_last_us, 3);
    else if (column == COLUMN_WEIGHT && counts_samples(profile))
        json_uint(json, row.count);
    else if (column == COLUMN_WEIGHT)
        json_fixed(json, row.weight, profile->unit == UNIT_NANOSECONDS ? 6 : 0);
    else if (column == COLUMN_CPU)
        json_uint(json, row.cpu_since_last_us);
    else if (row.stack)
        json_uint(json, row.stack - 1);
    else
        json_null(json);
}

// The viewer lets a sample last until the next one, so each run of samples ends in a row with no
// stack and no weight. Instants use no CPU time, which keeps them from lasting. Returns the number
// of rows.
static u64 write_column(struct json *json, enum sample_column column, struct track_reader *in,
                        const struct stack_table *table)
{
    struct span_clock clock = span_clock_new(table->profile);
    struct span last = { 0 };
    bool was_tick = false;
    u64 rows = 0;
    for (;;) {
        struct track_sample sample;
        bool more = track_reader_next(in, &sample);
        struct span span = { 0 };
        if (more)
            span = span_place(&clock, sample.time_ns, sample.weight, sample.is_tick);

        u64 busy_us = last.end_us - last.start_us;
        if (rows && !span.follows && !clock.has_instants) {
            write_cell(json, table->profile, column,
                       (struct row){ 0, busy_us, was_tick * busy_us, 0, 0 });
            rows++;
            busy_us = 0;
        }
        if (!more)
            return rows;
        u32 stack = table->by_stack_id.items[sample.stack];
        u64 idle_us = span.start_us - last.end_us;
        write_cell(json, table->profile, column,
                   (struct row){ stack, busy_us + idle_us, was_tick * busy_us, sample.weight,
                                 sample.count });
        rows++;
        last = span;
        was_tick = sample.is_tick;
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
    json_put_text(json, "weightType", weight_type(table->profile));
    json_put_uint(json, "length", rows);
    json_end_object(json);
}

// Ids are text here, so a repeated one can be "42.1".
static void put_id(struct json *json, const char *key, const char *prefix, struct track_id id)
{
    char text[32];
    if (id.repeat)
        snprintf(text, sizeof(text), "%s%u.%u", prefix, id.real, id.repeat);
    else
        snprintf(text, sizeof(text), "%s%u", prefix, id.real);
    json_put_text(json, key, text);
}

// A track with a process and no thread is that process's GIL.
static void write_thread(struct json *json, const struct track *track, struct track_reader *in,
                         const struct stack_table *table, struct firefox_markers *markers)
{
    const struct profile *profile = table->profile;
    const struct thread_row *thread = &profile->recording->threads.items[track->thread];
    const struct process_row *process = &profile->recording->processes.items[track->process];
    bool is_gil = track->process && !track->thread;
    json_begin_object(json);
    json_put_text(json, "name", is_gil ? "GIL" : profile_thread_name(profile, track->thread));
    json_put_text(json, "processName", profile_process_name(profile, track->process));
    json_put_text(json, "processType", "default");
    json_put_bool(json, "isMainThread", track->is_main);
    put_id(json, "pid", "", track->pid);
    put_id(json, "tid", is_gil ? "gil-" : "", track->tid);
    put_milliseconds(json, "processStartupTime", process->start_ns);
    put_milliseconds(json, "processShutdownTime", process->end_ns);
    put_milliseconds(json, "registerTime", is_gil ? process->start_ns : thread->start_ns);
    put_milliseconds(json, "unregisterTime", is_gil ? process->end_ns : thread->end_ns);
    put_empty_list(json, "pausedRanges");
    put_samples(json, track, in, table);
    if (markers->states.runs.count || markers->zones.by_thread[track->thread].count)
        json_put_bool(json, "showMarkersInTimeline", true);
    if (is_gil)
        firefox_put_holds(json, markers, track->process);
    else
        firefox_put_thread_markers(json, markers, track->thread);
    json_end_object(json);
}

struct error *firefox_write(const struct profile *profile, struct output *out)
{
    scoped(stack_table_free) struct stack_table table;
    stack_table_build(&table, profile, DETAIL_FULL);
    scoped(memory_tracks_free) struct memory_tracks memory;
    memory_tracks_build(&memory, profile);
    scoped(tracks_free) struct tracks tracks;
    tracks_build_with(&tracks, profile, memory.is_notable);
    scoped(track_reader_free) struct track_reader in = { .tracks = &tracks };
    scoped(categories_free) struct categories categories;
    categories_build(&categories, profile->tables);
    scoped(firefox_markers_free) struct firefox_markers markers;
    firefox_markers_build(
        &markers, profile,
        categories_find(&categories, (struct function_row){ .kind = FUNCTION_MARK }));

    struct json json = { .out = out };
    json_begin_object(&json);
    put_meta(&json, &tracks, &categories, &markers);
    firefox_put_tables(&json, &table, &categories, &markers.strings);
    firefox_put_counters(&json, &markers.zones, &memory, &tracks);
    json_key(&json, "threads");
    json_begin_array(&json);
    for (size_t i = 0; i < tracks.list.count; i++)
        write_thread(&json, &tracks.list.items[i], &in, &table, &markers);
    for (size_t i = 0; i < tracks.list.count; i++) {
        const struct track *first = &tracks.list.items[i];
        struct track gil = { .process = first->process, .pid = first->pid, .tid = first->pid };
        if (has_gil_track(&markers.states, first))
            write_thread(&json, &gil, &in, &table, &markers);
    }
    // The viewer refuses a profile that has no thread.
    if (!tracks.list.count)
        write_thread(&json, &(struct track){ .is_main = true }, &in, &table, &markers);
    json_end_array(&json);
    json_end_object(&json);
    buffer_add_byte(&out->buffer, '\n');
    return NULL;
}
