// speedscope's own format: one "sampled" profile per thread. Its axis is the sum of the thread's
// weights, so time has the gaps taken out.
#include "base/scope.h"
#include "export/common/stack_table.h"
#include "export/encode/json.h"
#include "export/format.h"
#include "export/timeline/track_reader.h"

struct document {
    struct json json;
    struct stack_table table;
    struct tracks tracks;
    struct track_reader in;
    u32_vector frames;
    struct buffer text;
};

static void put_frames(struct document *document)
{
    struct json *json = &document->json;
    const struct tables *tables = document->table.profile->tables;
    json_key(json, "shared");
    json_begin_object(json);
    json_key(json, "frames");
    json_begin_array(json);
    for (u32 id = 1; id < document->table.frames.count; id++) {
        struct function_row function = stack_table_function(&document->table, id);
        string_id file =
            function.file ? function.file : tables->modules.items[function.module].path;
        json_begin_object(json);
        json_put_text(json, "name", stack_table_label(&document->table, id, &document->text));
        if (file)
            json_put_text(json, "file", tables_text(tables, file));
        if (document->table.frames.items[id].line)
            json_put_uint(json, "line", document->table.frames.items[id].line);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_stack(struct document *document, u32 stack)
{
    stack_table_frames(&document->table, stack, &document->frames);
    json_begin_array(&document->json);
    for (size_t i = 0; i < document->frames.count; i++)
        json_uint(&document->json, document->frames.items[i] - 1);
    json_end_array(&document->json);
}

static void write_weight(struct document *document, u64 weight)
{
    json_fixed(&document->json, weight, document->table.profile->unit == UNIT_NANOSECONDS ? 9 : 0);
}

// A run of equal stacks is one entry, in both lists.
static void put_runs(struct document *document, const struct track *track, bool weights)
{
    json_key(&document->json, weights ? "weights" : "samples");
    json_begin_array(&document->json);
    track_reader_start(&document->in, track);
    u32 run_stack = 0;
    u64 run_weight = 0;
    for (bool more = true; more;) {
        struct track_sample sample = { 0 };
        more = track_reader_next(&document->in, &sample);
        u32 stack = more ? document->table.by_stack_id.items[sample.stack] : 0;
        if (run_stack && stack != run_stack) {
            if (weights)
                write_weight(document, run_weight);
            else
                write_stack(document, run_stack);
            run_weight = 0;
        }
        run_stack = stack;
        run_weight += sample.weight;
    }
    json_end_array(&document->json);
}

static void write_profile(struct document *document, const struct track *track)
{
    const struct profile *profile = document->table.profile;
    struct json *json = &document->json;
    document->text.count = 0;
    if (!track_is_empty(track))
        buffer_printf(&document->text, "%s (pid %u): %s (tid %u)",
                      profile_process_name(profile, track->process), track->pid.real,
                      profile_thread_name(profile, track->thread), track->tid.real);
    else
        buffer_add_text(&document->text, "no samples");

    json_begin_object(json);
    json_put_text(json, "type", "sampled");
    json_put_text(json, "name", buffer_text(&document->text));
    json_put_text(json, "unit", profile->unit == UNIT_COUNT ? "none" : unit_name(profile->unit));
    json_put_uint(json, "startValue", 0);
    json_key(json, "endValue");
    write_weight(document, track->weight);
    put_runs(document, track, false);
    put_runs(document, track, true);
    json_end_object(json);
}

static void put_profiles(struct document *document)
{
    size_t written = 0, busiest = 0;
    u64 most = 0;
    json_key(&document->json, "profiles");
    json_begin_array(&document->json);
    for (size_t i = 0; i < document->tracks.list.count; i++) {
        const struct track *track = &document->tracks.list.items[i];
        if (track_is_empty(track))
            continue;
        if (track->weight > most) {
            most = track->weight;
            busiest = written;
        }
        write_profile(document, track);
        written++;
    }
    // speedscope refuses a file that has no profile.
    if (!written)
        write_profile(document, &(struct track){ 0 });
    json_end_array(&document->json);
    json_put_uint(&document->json, "activeProfileIndex", busiest);
}

struct error *speedscope_write(const struct profile *profile, struct output *out)
{
    struct document document = { .json.out = out, .in.tracks = &document.tracks };
    stack_table_build(&document.table, profile, DETAIL_LABELS);
    tracks_build(&document.tracks, profile);

    struct json *json = &document.json;
    json_begin_object(json);
    json_put_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_put_text(json, "exporter", "stackline@" STACKLINE_VERSION);
    buffer_add_text(&document.text,
                    tables_text(profile->tables, profile->recording->files.items[0].command));
    if (profile->selection.measure != MEASURE_CPU)
        buffer_printf(&document.text, " (%s)", profile_measure_title(profile));
    json_put_text(json, "name", buffer_text(&document.text));
    put_frames(&document);
    put_profiles(&document);
    json_end_object(json);
    buffer_add_byte(&out->buffer, '\n');

    track_reader_free(&document.in);
    tracks_free(&document.tracks);
    stack_table_free(&document.table);
    vector_free(&document.frames);
    buffer_free(&document.text);
    return NULL;
}
