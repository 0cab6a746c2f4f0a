#include "export/html/html.h"

#include "export/html/page.h"

#include <string.h>

#include "analysis/waits/task_kinds.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/common/warnings.h"

extern const struct bytes viewer_page;

void html_name(struct json *json, const char *name)
{
    scoped(buffer_free) struct buffer printable = { 0 };
    text_add_printable(&printable, name);
    json_text(json, buffer_text(&printable));
}

void html_put_name(struct json *json, const char *key, const char *name)
{
    json_key(json, key);
    html_name(json, name);
}

// What the page is made of, and the profiles that had to be opened for it.
struct contents {
    struct page page;
    const struct profile *asked; // Its measure and its frames are those to start with.
    struct selection selection;  // Of the series.
    bool asked_is_alike;         // It has the same stacks as that selection gives.
    struct profile opened[PAGE_MAX_SERIES + 1];
    size_t opened_count;
    struct page_contexts contexts;
    struct page_code code;
    struct interner notes;
};

static void contents_free(struct contents *contents)
{
    for (size_t i = 0; i < contents->opened_count; i++)
        profile_close(&contents->opened[i]);
    html_contexts_free(&contents->contexts);
    html_code_free(&contents->code);
    interner_free(&contents->notes);
}

static void write_session(struct json *json, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    const struct recording_file *first = &recording->files.items[0];
    const struct selection *selection = &profile->selection;
    u64 to_ns = min_u64(selection_end_ns(selection), recording->duration_ns);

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
    json_put_bool(json, "allFrames", selection->frames == FRAMES_ALL);
    json_put_bool(json, "filtered", selection_is_filtered(selection));
    json_end_object(json);
}

static void write_losses(struct json *json, const struct contents *contents)
{
    const struct recording *recording = contents->asked->recording;
    struct profile_counts counts = { 0 };
    for (size_t i = 0; i < contents->page.series_count; i++) {
        // The memory measures share their samples, and tasks have many of the threads'.
        if (profile_heap_measure(contents->page.series[i]) > HEAP_ALLOCATED ||
            contents->page.series[i]->selection.tasks_only)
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

static struct error *write_page(struct contents *contents, struct output *out)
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
    scoped(memory_free) u32 *stack_numbers = html_write_tables(&json, page);
    html_write_samples(&json, page, stack_numbers);
    html_write_gils(&json, page->series[0]);
    html_write_waits(&json, page);
    html_write_zones(&json, page->profile);
    html_write_contexts(&json, page->contexts);
    html_write_code(&json, page->code);
    if (page->contexts->lacks_labels)
        interner_add_text(&contents->notes, "this page has no room for so many labels; export a "
                                            "part with --from and --to, or use report --by label");
    write_losses(&json, contents);
    json_end_object(&json);

    buffer_add_text(&out->buffer, at + strlen(slot));
    return NULL;
}

// The page hides frames itself, so it gets all of them, unless they were chosen: what --focus or
// --hide matches depends on those that are shown.
static void choose_frames(struct contents *contents)
{
    const struct profile *asked = contents->asked;
    struct selection *selection = &contents->selection;
    *selection = asked->selection;
    contents->asked_is_alike = true;
    if ((selection->frames != FRAMES_MIXED && selection->frames != FRAMES_ALL) ||
        selection->focus || selection->start_at || selection->hidden[0])
        return;
    selection->frames = FRAMES_ALL;
    selection->keeps_rows = true;
    for (function_id id = 1; id < asked->tables->functions.count; id++) {
        struct function_row function = asked->tables->functions.items[id];
        contents->asked_is_alike &= !(function.flags & FUNCTION_PLUMBING) &&
                                    !language_is_importer(asked->tables, function) &&
                                    profile_function_alias(asked, id) == id;
    }
}

static struct error *open_profile(struct contents *contents, struct selection selection,
                                  enum measure measure, sample_type_id type)
{
    struct recording *recording = contents->asked->recording;
    selection.measure = measure;
    selection.tasks_only = false;
    if (type)
        selection.type_name =
            tables_text(&recording->tables, recording->sample_types.items[type].name);
    struct profile *opened = &contents->opened[contents->opened_count];
    struct error *err = profile_open(opened, recording, &selection);
    if (err)
        profile_close(opened);
    else
        contents->page.profile = &contents->opened[contents->opened_count++];
    return err;
}

static bool is_asked(const struct contents *contents, enum measure measure, sample_type_id type)
{
    return measure == contents->asked->selection.measure && type == contents->asked->type;
}

// `measure` is MEASURE_TYPED unless the type is time.
static struct error *add_series(struct contents *contents, enum measure measure,
                                sample_type_id type)
{
    struct page *page = &contents->page;
    bool is_there = contents->asked_is_alike && is_asked(contents, measure, type);
    struct error *err =
        is_there ? NULL : open_profile(contents, contents->selection, measure, type);
    if (!err)
        page->series[page->series_count++] = is_there ? contents->asked : page->profile;
    return err;
}

// Wall time has the samples of every other measure of threads.
static struct error *add_time(struct contents *contents)
{
    const struct profile *asked = contents->asked;
    struct page *page = &contents->page;
    bool has_waits = recording_has_waits(asked->recording);
    struct error *err = add_series(contents, has_waits ? MEASURE_WALL : MEASURE_CPU, 0);
    if (!err && has_waits && !contents->asked_is_alike && !is_asked(contents, MEASURE_WALL, 0))
        err = open_profile(contents, asked->selection, MEASURE_WALL, 0);
    if (err)
        return err;
    if (has_waits)
        page->waits = is_asked(contents, MEASURE_WALL, 0) ? asked : page->profile;

    if (is_asked(contents, MEASURE_TASK, 0))
        return add_series(contents, MEASURE_TASK, 0);
    if (has_waits && task_kinds_of(asked->recording))
        error_free(add_series(contents, MEASURE_TASK, 0)); // It may be that none was sampled.
    return NULL;
}

static void add_types(struct contents *contents)
{
    const struct profile *asked = contents->asked;
    const struct recording *recording = asked->recording;
    for (sample_type_id type = 1, count = 0; type < recording->sample_types.count; type++) {
        struct error *err =
            type != asked->type && count + 1 + (type < asked->type) > PAGE_MAX_TYPES
                ? error_new("it has room for %d; choose it with --measure", PAGE_MAX_TYPES)
                : add_series(contents, MEASURE_TYPED, type);
        count += !err;
        if (!err)
            continue;
        string_id name = recording->sample_types.items[type].name;
        scoped(memory_free) char *note =
            text_format("this page lacks %s: %s", tables_text(asked->tables, name), err->message);
        interner_add_text(&contents->notes, note);
        error_free(err);
    }
}

struct error *html_write(const struct profile *profile, struct output *out)
{
    scoped(contents_free) struct contents contents = { .asked = profile };
    contents.page =
        (struct page){ .profile = profile, .contexts = &contents.contexts, .code = &contents.code };
    warnings_add_notes(profile, &contents.notes);
    choose_frames(&contents);
    contents.page.has_all_frames = contents.selection.frames == FRAMES_ALL;
    struct error *err =
        !profile->type || recording_has_time(profile->recording) ? add_time(&contents) : NULL;
    if (err)
        return err;
    add_types(&contents);
    for (size_t i = 0; i < contents.page.series_count; i++)
        warnings_add_heap(contents.page.series[i], &contents.notes);
    if (profile->selection.source != SOURCE_NONE)
        kept_code_read(&contents.code.kept, profile->recording);
    return write_page(&contents, out);
}
