// stackline report --by zone --slowest N
#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/report/zones.h"

enum { COMMANDS_SHOWN = 5 };

static void add_option(struct buffer *out, const char *option, const char *value)
{
    buffer_printf(out, " %s ", option);
    text_add_quoted(out, value);
}

// Which of several files are read depends on the time, so that is then given by the clock.
static void add_time(struct buffer *out, const struct recording *recording, const char *option,
                     u64 time_ns)
{
    bool by_clock = recording->files.count > 1;
    buffer_printf(out, " %s %s", option, by_clock ? "@" : "");
    buffer_add_decimal(out, (time_ns + (by_clock ? recording->start_unix_ns : 0)) / NS_PER_US, 6);
}

// A zone that was suspended shares its time with other tasks, and a span with anything.
static void add_command(struct buffer *out, const struct profile *profile, const char *operands,
                        const struct zone_instance *instance)
{
    const struct recording *recording = profile->recording;
    const struct thread_row *thread = &recording->threads.items[instance->thread];
    buffer_printf(out, "stackline report%s", operands);
    add_time(out, recording, "--from", instance->start_ns);
    add_time(out, recording, "--to", instance->start_ns + instance->duration_ns + NS_PER_US - 1);
    if (instance->lane == LANE_SPANS)
        buffer_printf(out, " --pid %u", recording->processes.items[thread->process].pid);
    else if (!instance->suspended_ns)
        buffer_printf(out, " --thread %u", thread->tid);
    else
        add_option(out, "--zone", zone_name(profile, instance->event));
    if (instance->lane != LANE_SPANS && !instance->suspended_ns)
        return;
    for (size_t i = 0; i < min_u64(instance->labels.count, ZONE_FILTER_MAX_LABELS); i++) {
        const struct instance_label *label = &instance->labels.items[i];
        scoped(memory_free) char *pair = text_format("%s=%s", label->name, label->value);
        add_option(out, "--label", pair);
    }
    if (recording_has_waits(recording) && recording->zones.scopes.count)
        buffer_add_text(out, " --measure task");
}

static void add_instance(struct columns *table, const struct profile *profile,
                         const struct zone_instance *instance, size_t number)
{
    columns_add(table, "%zu", number);
    report_add_length(table, instance->duration_ns);
    columns_add_seconds(table, instance->start_ns);
    columns_add(table, "%u", profile->recording->threads.items[instance->thread].tid);
    scoped(buffer_free) struct buffer text = { 0 };
    buffer_add_text(&text, zone_name(profile, instance->event));
    if (instance->ending != ENDING_ENDED)
        buffer_printf(&text, " (%s)", zone_ending_name(instance->ending));
    if (*instance->text) {
        buffer_add_text(&text, ": ");
        text_add_replacing(&text,
                           (struct bytes){ (const u8 *)instance->text, strlen(instance->text) },
                           '\n', "; ");
    }
    for (size_t i = 0; i < instance->labels.count; i++)
        buffer_printf(&text, "%s%s=%s", i ? " " : "  ", instance->labels.items[i].name,
                      instance->labels.items[i].value);
    columns_add(table, "%s", buffer_text(&text));
}

void report_add_slowest(const struct profile *profile, const struct slowest *slowest, size_t count,
                        const char *operands, size_t line_width, struct buffer *out)
{
    scoped(columns_free) struct columns table = columns_new("rrrrl", line_width);
    columns_add_titles(&table, "#|Duration|Start|TID|Zone, with its text and labels");
    for (size_t i = 0; i < count; i++)
        add_instance(&table, profile, &slowest->instances.items[i], i + 1);
    columns_print(&table, out);
    scoped(buffer_free) struct buffer command = { 0 };
    for (size_t i = 0; operands && i < min_u64(count, COMMANDS_SHOWN); i++) {
        command.count = 0;
        add_command(&command, profile, operands, &slowest->instances.items[i]);
        buffer_printf(out, "Inside #%zu: ", i + 1);
        text_add_printable(out, buffer_text(&command));
        buffer_add_byte(out, '\n');
    }
}

static void put_instance(struct json *json, const struct report *report,
                         const struct zone_instance *instance)
{
    const struct profile *profile = report->profile;
    const struct thread_row *thread = &profile->recording->threads.items[instance->thread];
    json_begin_object(json);
    json_put_text(json, "name", zone_name(profile, instance->event));
    json_put_text(json, "subsystem", zone_subsystem(profile, instance->event));
    json_put_seconds(json, "start_s", instance->start_ns);
    json_put_seconds(json, "duration_s", instance->duration_ns);
    json_put_seconds(json, "suspended_s", instance->suspended_ns);
    json_put_bool(json, "open", instance->ending != ENDING_ENDED);
    json_put_text(json, "text", instance->text);
    json_key(json, "labels");
    json_begin_object(json);
    for (size_t i = 0; i < instance->labels.count; i++)
        json_put_text(json, instance->labels.items[i].name, instance->labels.items[i].value);
    json_end_object(json);
    json_put_uint(json, "pid", profile->recording->processes.items[thread->process].pid);
    json_put_uint(json, "tid", thread->tid);
    scoped(buffer_free) struct buffer command = { 0 };
    add_command(&command, profile, report->operands, instance);
    json_put_text(json, "command", buffer_text(&command));
    json_end_object(json);
}

void report_slowest(struct report *report, size_t limit, bool as_json, struct output *out)
{
    scoped(slowest_free) struct slowest slowest;
    slowest_build(&slowest, report->profile, limit, NULL);
    size_t count = slowest.instances.count;
    report->complete = !as_json || count == slowest.count;
    if (as_json) {
        struct json json = report_begin_json(report, out);
        json_put_uint(&json, "zones", slowest.count);
        report_begin_rows(&json);
        for (size_t i = 0; i < count; i++)
            put_instance(&json, report, &slowest.instances.items[i]);
        report_end_json(&json);
    } else if (count) {
        buffer_printf(&out->buffer, "The slowest %zu of %" PRIu64 " zone%s\n", count, slowest.count,
                      text_plural(slowest.count));
        report_add_slowest(report->profile, &slowest, count, report->operands,
                           columns_of_terminal(out->fd), &out->buffer);
    } else {
        buffer_add_text(&out->buffer, "No zones match the selection.\n");
    }
}
