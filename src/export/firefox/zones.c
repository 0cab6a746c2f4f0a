#include "export/firefox/zones.h"

#include "base/scope.h"
#include "base/text.h"

static void add(struct firefox_zones *zones, thread_id thread, struct firefox_zone zone)
{
    zone.text = interner_text(&zones->texts, interner_add_text(&zones->texts, zone.text));
    if (!zones->names[zone.event])
        zones->names[zone.event] =
            interner_add_text(zones->strings, zone_name(zones->profile, zone.event));
    vector_push(&zones->by_thread[thread], zone);
    zones->any = true;
}

static void on_leave(void *zones, const struct zone_piece *piece)
{
    add(zones, piece->thread,
        (struct firefox_zone){ piece->start_ns, piece->end_ns, piece->text, piece->event,
                               piece->ending, false });
}

static void on_mark(void *zones, thread_id thread, zone_event_id event, u64 time_ns,
                    const char *text)
{
    add(zones, thread, (struct firefox_zone){ time_ns, time_ns, text, event, .is_mark = true });
}

static void on_counter(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                       double value)
{
    struct firefox_zones *zones = context;
    zone_counters_add(&zones->counters, zones->profile, thread, event,
                      (struct counter_value){ time_ns, value });
}

void firefox_zones_build(struct firefox_zones *zones, const struct profile *profile,
                         struct interner *strings)
{
    const struct recording *recording = profile->recording;
    *zones = (struct firefox_zones){
        .profile = profile,
        .by_thread = alloc_zeroed(recording->threads.count, sizeof(firefox_zone_list)),
        .names = alloc_zeroed(recording->zones.events.count + 1, sizeof(u32)),
        .strings = strings,
    };
    zone_walk(profile, &(struct zone_visitor){ zones, .leave = on_leave, .mark = on_mark,
                                               .counter = on_counter });
}

void firefox_zones_free(struct firefox_zones *zones)
{
    for (size_t i = 0; i < zones->profile->recording->threads.count; i++)
        vector_free(&zones->by_thread[i]);
    free(zones->by_thread);
    free(zones->names);
    interner_free(&zones->texts);
    zone_counters_free(&zones->counters);
}

// The viewer knows only these. An event without a colour gets one by its number.
static const char *colour_of(struct zone_event event)
{
    static const struct {
        const char *name;
        u32 rgb;
    } colours[] = {
        { "blue", 0x0a84ff },   { "green", 0x12bc00 }, { "orange", 0xff9400 },
        { "purple", 0x8000d7 }, { "teal", 0x00feff },  { "magenta", 0xff1ad9 },
        { "yellow", 0xffe900 }, { "red", 0xff0039 },   { "grey", 0x909090 },
    };
    size_t best = event.group % (array_count(colours) - 2);
    int best_distance = INT32_MAX;
    for (size_t i = 0; event.row.color && i < array_count(colours); i++) {
        int distance = 0;
        for (unsigned shift = 0; shift < 24; shift += 8)
            distance += abs((int)(u8)(event.row.color >> shift) - (u8)(colours[i].rgb >> shift));
        if (distance < best_distance) {
            best = i;
            best_distance = distance;
        }
    }
    return colours[best].name;
}

void firefox_put_zone_fields(struct json *json, const struct firefox_zones *zones,
                             const struct firefox_zone *zone)
{
    if (*zone->text)
        json_put_text(json, "text", zone->text);
    json_put_text(json, "subsystem", zone_subsystem(zones->profile, zone->event));
    if (zone->ending)
        json_put_text(json, "state", zone_ending_name(zone->ending));
    json_put_text(json, "color", colour_of(zone_event_of(zones->profile, zone->event)));
}

static void put_display(struct json *json, const char *name, const char *colour)
{
    static const char tooltip[] = "[{\"type\":\"value\",\"source\":\"accumulated\","
                                  "\"format\":{\"unit\":\"number\"},\"label\":\"Value\"}]";
    json_key(json, "display");
    json_begin_object(json);
    json_put_text(json, "graphType", "line-accumulated");
    json_put_text(json, "unit", "");
    json_put_text(json, "color", colour);
    json_key(json, "markerSchemaLocation");
    json_null(json);
    json_put_uint(json, "sortWeight", 50);
    json_put_text(json, "label", name);
    json_key(json, "tooltipRows");
    json_raw(json, (struct bytes){ (const u8 *)tooltip, sizeof(tooltip) - 1 });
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

void firefox_put_counters(struct json *json, const struct firefox_zones *zones,
                          const struct tracks *tracks)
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
        struct track_id id = tracks->list.items[firsts[series->process]].pid;
        scoped(memory_free) char *pid =
            id.repeat ? text_format("%u.%u", id.real, id.repeat) : text_format("%u", id.real);
        json_begin_object(json);
        json_put_text(json, "name", zone_name(profile, series->group));
        json_put_text(json, "category", zone_subsystem(profile, series->group));
        json_put_text(json, "description", zone_name(profile, series->group));
        json_put_text(json, "pid", pid);
        json_put_uint(json, "mainThreadIndex", firsts[series->process]);
        put_display(json, zone_name(profile, series->group),
                    colour_of(zone_event_of(profile, series->group)));
        put_values(json, series);
        json_end_object(json);
    }
    json_end_array(json);
}
