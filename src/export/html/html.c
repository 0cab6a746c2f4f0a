#include "export/html/html.h"

#include "export/html/page.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "export/common/warnings.h"

extern const struct bytes viewer_page;

void html_put_name(struct json *json, const char *key, const char *name)
{
    scoped(buffer_free) struct buffer printable = { 0 };
    text_add_printable(&printable, name);
    json_put_text(json, key, buffer_text(&printable));
}

// What the page is made of, and the profiles that had to be opened for it.
struct contents {
    struct page page;
    const struct profile *asked; // Its measure is the one to start with.
    struct profile opened[PAGE_MAX_SERIES];
    struct interner notes;
};

static void contents_free(struct contents *contents)
{
    for (size_t i = 0; i < contents->page.series_count; i++) {
        if (contents->page.series[i] != contents->asked)
            profile_close(&contents->opened[i]);
    }
    interner_free(&contents->notes);
}

static void write_session(struct json *json, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    const struct recording_file *first = &recording->files.items[0];
    const struct selection *selection = &profile->selection;
    u64 to_ns = min_u64(selection->to_ns ? selection->to_ns : UINT64_MAX, recording->duration_ns);

    json_key(json, "session");
    json_begin_object(json);
    html_put_name(json, "command", tables_text(profile->tables, first->command));
    html_put_name(json, "engine", tables_text(profile->tables, first->engine));
    html_put_name(json, "measure", profile_measure_name(profile));
    json_put_uint(json, "type", profile->type);
    json_put_uint(json, "rate", first->rate_hz);
    json_put_uint(json, "recordings", recording->files.count);
    json_put_uint(json, "startUnixMs", recording->start_unix_ns / NS_PER_MS);
    json_put_uint(json, "from", selection->from_ns);
    json_put_uint(json, "to", max_u64(to_ns, selection->from_ns));
    json_put_bool(json, "filtered", selection_is_filtered(selection));
    json_end_object(json);
}

static void write_losses(struct json *json, const struct contents *contents)
{
    const struct recording *recording = contents->asked->recording;
    struct profile_counts counts = { 0 };
    for (size_t i = 0; i < contents->page.series_count; i++) {
        // The memory measures share their samples.
        if (profile_heap_measure(contents->page.series[i]) > HEAP_ALLOCATED)
            continue;
        counts.lost_symbols += contents->page.series[i]->counts.lost_symbols;
        for (u32 end = 0; end < STACK_END_COUNT; end++)
            counts.by_end[end] += contents->page.series[i]->counts.by_end[end];
    }
    json_key(json, "losses");
    json_begin_object(json);
    json_put_uint(json, "samples", recording->losses.samples);
    json_put_uint(json, "zones", recording->losses.zones);
    json_put_uint(json, "events", recording->losses.events);
    json_put_uint(json, "symbols", counts.lost_symbols);

    json_key(json, "stacks");
    json_begin_array(json);
    for (u32 end = END_ROOT + 1; end < STACK_END_COUNT; end++) {
        if (!counts.by_end[end])
            continue;
        json_begin_object(json);
        json_put_text(json, "reason", recording_end_reason(recording, end).text);
        json_put_uint(json, "samples", counts.by_end[end]);
        json_end_object(json);
    }
    json_end_array(json);

    json_key(json, "notes");
    json_begin_array(json);
    for (u32 id = 1; id < interner_count(&contents->notes); id++) {
        json_begin_object(json);
        html_put_name(json, "text", interner_text(&contents->notes, id));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static struct error *write_page(const struct contents *contents, struct output *out)
{
    static const char slot[] = "{ PROFILE }";
    const char *text = (const char *)viewer_page.data;
    const char *at = strstr(text, slot);
    if (!at)
        return error_new("this build's viewer has no place for a profile");
    buffer_add(&out->buffer, text, (size_t)(at - text));

    const struct page *page = &contents->page;
    struct json json = { .out = out };
    json_begin_object(&json);
    write_session(&json, contents->asked);
    write_losses(&json, contents);
    scoped(memory_free) u32 *stack_numbers = html_write_tables(&json, page);
    html_write_samples(&json, page, stack_numbers);
    html_write_gils(&json, page->series[0]);
    html_write_zones(&json, page->profile);
    json_end_object(&json);

    buffer_add_text(&out->buffer, at + strlen(slot));
    return NULL;
}

// `measure` is MEASURE_TYPED unless the type is time.
static struct error *add_series(struct contents *contents, enum measure measure,
                                sample_type_id type)
{
    struct page *page = &contents->page;
    const struct profile *asked = contents->asked;
    if (measure == asked->selection.measure && type == asked->type) {
        page->series[page->series_count++] = asked;
        return NULL;
    }
    if (page->series_count + 1 + (type < asked->type) > PAGE_MAX_SERIES)
        return error_new("it has room for %d; choose it with --measure", PAGE_MAX_SERIES);
    struct profile *opened = &contents->opened[page->series_count];
    struct error *err =
        type ? profile_open_type(opened, asked, type) : profile_open_as(opened, asked, measure);
    if (err)
        profile_close(opened);
    else
        page->profile = page->series[page->series_count++] = opened;
    return err;
}

// Wall time has the samples of every other measure of threads.
static enum measure measure_of_time(const struct profile *asked)
{
    if (recording_has_waits(asked->recording) && !asked->selection.tasks_only)
        return MEASURE_WALL;
    return asked->type ? MEASURE_CPU : asked->selection.measure;
}

struct error *html_write(const struct profile *profile, struct output *out)
{
    const struct recording *recording = profile->recording;
    scoped(contents_free) struct contents contents = { .page.profile = profile, .asked = profile };
    warnings_add_notes(profile, &contents.notes);

    if (!profile->type || recording_has_time(recording)) {
        struct error *err = add_series(&contents, measure_of_time(profile), SAMPLE_TYPE_TIME);
        if (err)
            return err;
    }
    for (sample_type_id type = 1; type < recording->sample_types.count; type++) {
        struct error *err = add_series(&contents, MEASURE_TYPED, type);
        if (!err)
            continue;
        string_id name = recording->sample_types.items[type].name;
        scoped(memory_free) char *note =
            text_format("this page lacks %s: %s", tables_text(profile->tables, name), err->message);
        interner_add_text(&contents.notes, note);
        error_free(err);
    }
    for (size_t i = 0; i < contents.page.series_count; i++)
        warnings_add_heap(contents.page.series[i], &contents.notes);
    return write_page(&contents, out);
}
