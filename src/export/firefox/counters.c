#include "export/firefox/counters.h"

#include "base/scope.h"
#include "base/text.h"

struct counter {
    const char *name, *category, *colour;
    bool is_in_bytes;
    size_t track; // The first of its process.
};

static void put_display(struct json *json, struct counter counter)
{
    scoped(memory_free) char *tooltip =
        text_format("[{\"type\":\"value\",\"source\":\"accumulated\","
                    "\"format\":{\"unit\":\"%s\"},\"label\":\"Value\"}]",
                    counter.is_in_bytes ? "bytes" : "number");
    json_key(json, "display");
    json_begin_object(json);
    json_put_text(json, "graphType", "line-accumulated");
    json_put_text(json, "unit", counter.is_in_bytes ? "bytes" : "");
    json_put_text(json, "color", counter.colour);
    json_key(json, "markerSchemaLocation");
    json_null(json);
    json_put_uint(json, "sortWeight", counter.is_in_bytes ? 20 : 50);
    json_put_text(json, "label", counter.name);
    json_key(json, "tooltipRows");
    json_raw(json, (struct bytes){ (const u8 *)tooltip, strlen(tooltip) });
    json_end_object(json);
}

// The viewer adds up changes, and takes the first for 0.
static void put_values(struct json *json, const struct counter_series *series)
{
    const struct counter_value *values = series->values.items;
    json_key(json, "samples");
    json_begin_object(json);
    json_key(json, "time");
    json_begin_array(json);
    for (size_t i = 0; i <= series->values.count; i++)
        json_fixed(json, values[i ? i - 1 : 0].time_ns, 6);
    json_end_array(json);
    json_key(json, "count");
    json_begin_array(json);
    json_uint(json, 0);
    for (size_t i = 0; i < series->values.count; i++)
        json_exact(json, values[i].value - (i ? values[i - 1].value : 0));
    json_end_array(json);
    json_put_uint(json, "length", series->values.count + 1);
    json_end_object(json);
}

static void write_counter(struct json *json, const struct tracks *tracks, struct counter counter,
                          const struct counter_series *series)
{
    struct track_id id = tracks->list.items[counter.track].pid;
    scoped(memory_free) char *pid =
        id.repeat ? text_format("%u.%u", id.real, id.repeat) : text_format("%u", id.real);
    json_begin_object(json);
    json_put_text(json, "name", counter.name);
    json_put_text(json, "category", counter.category);
    json_put_text(json, "description", counter.name);
    json_put_text(json, "pid", pid);
    json_put_uint(json, "mainThreadIndex", counter.track);
    put_display(json, counter);
    put_values(json, series);
    json_end_object(json);
}

static void write_memory(struct json *json, const struct memory_tracks *memory,
                         const struct tracks *tracks, size_t track)
{
    static const char *const colours[MEMORY_COUNTER_COUNT] = { "orange", "blue", "teal", "grey",
                                                               "purple" };
    struct counter_series series = { 0 };
    for (enum memory_counter kind = 0; kind < MEMORY_COUNTER_COUNT; kind++) {
        struct counter counter = { memory_counter_name(kind), "Memory", colours[kind], true,
                                   track };
        if (memory_counter_read(memory, tracks->list.items[track].process, kind, &series))
            write_counter(json, tracks, counter, &series);
    }
    vector_free(&series.values);
}

void firefox_put_counters(struct json *json, const struct firefox_zones *zones,
                          const struct memory_tracks *memory, const struct tracks *tracks)
{
    const struct profile *profile = zones->profile;
    scoped(memory_free) size_t *firsts =
        alloc_zeroed(profile->recording->processes.count, sizeof(size_t));
    for (size_t i = tracks->list.count; i--;)
        firsts[tracks->list.items[i].process] = i;

    json_key(json, "counters");
    json_begin_array(json);
    for (size_t i = 0; i < zones->counters.list.count; i++) {
        const struct counter_series *series = &zones->counters.list.items[i];
        struct counter counter = {
            .name = zone_name(profile, series->group),
            .category = zone_subsystem(profile, series->group),
            .colour = firefox_zone_colour(zone_event_of(profile, series->group)),
            .track = firsts[series->process],
        };
        write_counter(json, tracks, counter, series);
    }
    for (size_t i = 0; i < tracks->list.count; i++) {
        if (tracks->list.items[i].starts_process)
            write_memory(json, memory, tracks, i);
    }
    json_end_array(json);
}
