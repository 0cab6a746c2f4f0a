#include "export/html/html.h"

#include "export/html/page.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"

extern const struct bytes viewer_page;

void html_put_name(struct json *json, const char *key, const char *name)
{
    scoped(buffer_free) struct buffer printable = { 0 };
    text_add_printable(&printable, name);
    json_put_text(json, key, buffer_text(&printable));
}

static void write_session(struct json *json, const struct profile *profile, enum measure measure)
{
    const struct recording *recording = profile->recording;
    const struct recording_file *first = &recording->files.items[0];
    const struct selection *selection = &profile->selection;
    u64 to_ns = min_u64(selection->to_ns ? selection->to_ns : UINT64_MAX, recording->duration_ns);

    json_key(json, "session");
    json_begin_object(json);
    html_put_name(json, "command", tables_text(profile->tables, first->command));
    html_put_name(json, "engine", tables_text(profile->tables, first->engine));
    json_put_text(json, "measure", measure_name(measure));
    json_put_bool(json, "waits", html_has_states(profile));
    json_put_uint(json, "rate", first->rate_hz);
    json_put_uint(json, "recordings", recording->files.count);
    json_put_uint(json, "samples", profile->counts.samples);
    json_put_uint(json, "startUnixMs", recording->start_unix_ns / NS_PER_MS);
    json_put_uint(json, "from", selection->from_ns);
    json_put_uint(json, "to", max_u64(to_ns, selection->from_ns));
    json_put_bool(json, "filtered", selection_is_filtered(selection));
    json_end_object(json);
}

static void write_losses(struct json *json, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    json_key(json, "losses");
    json_begin_object(json);
    json_put_uint(json, "samples", recording->losses.samples);
    json_put_uint(json, "zones", recording->losses.zones);
    json_put_uint(json, "events", recording->losses.events);
    json_put_uint(json, "symbols", profile->counts.lost_symbols);

    json_key(json, "stacks");
    json_begin_array(json);
    for (u32 end = END_ROOT + 1; end < STACK_END_COUNT; end++) {
        if (!profile->counts.by_end[end])
            continue;
        json_begin_object(json);
        json_put_text(json, "reason", stack_end_reason(end));
        json_put_uint(json, "samples", profile->counts.by_end[end]);
        json_end_object(json);
    }
    json_end_array(json);

    json_key(json, "notes");
    json_begin_array(json);
    for (size_t i = 0; i < recording->notes.count; i++) {
        json_begin_object(json);
        html_put_name(json, "text", tables_text(profile->tables, recording->notes.items[i]));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

// `measure` is the one that the page starts with.
static struct error *write_page(const struct profile *profile, enum measure measure,
                                struct output *out)
{
    static const char slot[] = "{ PROFILE }";
    const char *page = (const char *)viewer_page.data;
    const char *at = strstr(page, slot);
    if (!at)
        return error_new("this build's viewer has no place for a profile");
    buffer_add(&out->buffer, page, (size_t)(at - page));

    struct json json = { .out = out };
    json_begin_object(&json);
    write_session(&json, profile, measure);
    write_losses(&json, profile);
    scoped(memory_free) u32 *stack_numbers = html_write_tables(&json, profile);
    html_write_samples(&json, profile, stack_numbers);
    html_write_gils(&json, profile);
    html_write_zones(&json, profile);
    json_end_object(&json);

    buffer_add_text(&out->buffer, at + strlen(slot));
    return NULL;
}

struct error *html_write(const struct profile *profile, struct output *out)
{
    enum measure measure = profile->selection.measure;
    if (!html_has_states(profile) || measure == MEASURE_WALL)
        return write_page(profile, measure, out);
    scoped(profile_close) struct profile wall;
    struct error *err = profile_open_as(&wall, profile, MEASURE_WALL);
    return err ? err : write_page(&wall, measure, out);
}
