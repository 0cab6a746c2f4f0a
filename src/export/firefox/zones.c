#include "export/firefox/zones.h"

#include "base/alloc.h"

static void add(struct firefox_zones *zones, thread_id thread, struct firefox_zone zone)
{
    zone.text = interner_keep_text(&zones->texts, zone.text);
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
const char *firefox_zone_colour(struct zone_event event)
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
    json_put_text(json, "color", firefox_zone_colour(zone_event_of(zones->profile, zone->event)));
}
