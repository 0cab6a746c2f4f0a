#include "export/firefox/markers.h"

#include "analysis/waits/waits.h"
#include "base/scope.h"

enum { PHASE_INSTANT = 0, PHASE_INTERVAL = 1 };

enum column { DATA, NAME, START, END, PHASE, CATEGORY, COLUMN_COUNT };

// Each type of marker has one field of text, and a colour. A zone has two more.
struct marker_type {
    const char *name;
    const char *key, *title;
};

static const struct marker_type wait_type = { "Wait", "endedBy", "Ended by" };
static const struct marker_type hold_type = { "GIL", "function", "Function" };
static const struct marker_type zone_type = { "Zone", "text", "Text" };

struct marker {
    const char *name, *text, *colour;
    u64 start_us, end_us;
};

typedef vector(struct marker) marker_list;

void firefox_markers_build(struct firefox_markers *markers, const struct profile *profile,
                           u32 category)
{
    *markers = (struct firefox_markers){ .category = category };
    states_build(&markers->states, profile);
    for (enum activity activity = 0; markers->states.runs.count && activity < ACTIVITY_COUNT;
         activity++)
        interner_add_text(&markers->strings, activity_name(activity));
    const gil_hold_list *holds = &markers->states.holds.held;
    for (size_t i = 0; i < holds->count; i++)
        interner_add_text(&markers->strings, profile_thread_name(profile, holds->items[i].thread));
    firefox_zones_build(&markers->zones, profile, &markers->strings);
}

void firefox_markers_free(struct firefox_markers *markers)
{
    firefox_zones_free(&markers->zones);
    states_free(&markers->states);
    interner_free(&markers->strings);
}

static void write_field(struct json *json, const char *key, const char *title, bool hidden)
{
    json_begin_object(json);
    json_put_text(json, "key", key);
    json_put_text(json, "label", title);
    json_put_text(json, "format", "string");
    json_put_bool(json, "hidden", hidden);
    json_end_object(json);
}

static void write_schema(struct json *json, const struct marker_type *type)
{
    scoped(buffer_free) struct buffer label = { 0 };
    buffer_printf(&label, "{marker.data.%s}", type->key);
    if (type == &zone_type)
        buffer_add_text(&label, " {marker.data.state}");
    json_begin_object(json);
    json_put_text(json, "name", type->name);
    json_put_text(json, "chartLabel", buffer_text(&label));
    json_put_text(json, "tableLabel", buffer_text(&label));
    json_put_text(json, "colorField", "color");
    json_key(json, "display");
    json_begin_array(json);
    json_text(json, "marker-chart");
    json_text(json, "marker-table");
    json_text(json, "timeline-overview");
    json_end_array(json);
    json_key(json, "fields");
    json_begin_array(json);
    write_field(json, type->key, type->title, false);
    if (type == &zone_type) {
        write_field(json, "subsystem", "Subsystem", false);
        write_field(json, "state", "State", false);
    }
    write_field(json, "color", "Colour", true);
    json_end_array(json);
    json_end_object(json);
}

void firefox_put_marker_schema(struct json *json, const struct firefox_markers *markers)
{
    json_key(json, "markerSchema");
    json_begin_array(json);
    if (markers->states.runs.count) {
        write_schema(json, &wait_type);
        write_schema(json, &hold_type);
    }
    if (markers->zones.any)
        write_schema(json, &zone_type);
    json_end_array(json);
}

static void write_cell(struct json *json, struct firefox_markers *markers,
                       const struct marker_type *type, const struct marker *marker,
                       enum column column)
{
    if (column == DATA) {
        json_begin_object(json);
        json_put_text(json, "type", type->name);
        json_put_text(json, type->key, marker->text);
        json_put_text(json, "color", marker->colour);
        json_end_object(json);
    } else if (column == NAME) {
        json_uint(json, interner_add_text(&markers->strings, marker->name));
    } else if (column == START || column == END) {
        json_fixed(json, column == START ? marker->start_us : marker->end_us, 3);
    } else {
        json_uint(json, column == PHASE ? PHASE_INTERVAL : markers->category);
    }
}

static void write_zone_cell(struct json *json, const struct firefox_markers *markers,
                            const struct firefox_zone *zone, enum column column)
{
    const struct firefox_zones *zones = &markers->zones;
    if (column == DATA) {
        json_begin_object(json);
        json_put_text(json, "type", zone_type.name);
        firefox_put_zone_fields(json, zones, zone);
        json_end_object(json);
    } else if (column == NAME) {
        json_uint(json, zones->names[zone->event]);
    } else if (column == START || column == END) {
        json_fixed(json, column == START ? zone->start_ns : zone->end_ns, 6);
    } else if (column == PHASE) {
        json_uint(json, zone->is_mark ? PHASE_INSTANT : PHASE_INTERVAL);
    } else {
        json_uint(json, markers->category);
    }
}

static void put_markers(struct json *json, struct firefox_markers *markers,
                        const struct marker_type *type, const marker_list *list, thread_id thread)
{
    const firefox_zone_list *zones = &markers->zones.by_thread[thread];
    static const char *const columns[COLUMN_COUNT] = {
        "data", "name", "startTime", "endTime", "phase", "category",
    };
    json_key(json, "markers");
    json_begin_object(json);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        json_key(json, columns[column]);
        json_begin_array(json);
        for (size_t i = 0; i < list->count; i++)
            write_cell(json, markers, type, &list->items[i], column);
        for (size_t i = 0; i < zones->count; i++)
            write_zone_cell(json, markers, &zones->items[i], column);
        json_end_array(json);
    }
    json_put_uint(json, "length", list->count + zones->count);
    json_end_object(json);
}

void firefox_put_thread_markers(struct json *json, struct firefox_markers *markers,
                                thread_id thread)
{
    static const char *const colours[ACTIVITY_COUNT] = {
        [STATE_RUNNABLE] = "yellow", [STATE_SLEEPING] = "grey", [STATE_IO] = "teal",
        [STATE_LOCK] = "purple",     [STATE_BLOCKED] = "grey",  [ACTIVITY_GIL] = "magenta",
    };
    scoped(vector_release) marker_list list = { 0 };
    size_t count;
    const struct state_run *runs = states_of_thread(&markers->states, thread, &count);
    for (size_t i = 0; i < count; i++) {
        struct state_run run = runs[i];
        if (!colours[run.activity])
            continue;
        const char *waker = waker_name(markers->states.profile, run.waker_kind, run.waker);
        vector_push(&list, (struct marker){ activity_name(run.activity), waker,
                                            colours[run.activity], run.start_us, run.end_us });
    }
    put_markers(json, markers, &wait_type, &list, thread);
}

void firefox_put_holds(struct json *json, struct firefox_markers *markers, process_id process)
{
    static const char *const colours[] = { "blue", "green", "orange", "purple", "teal", "red" };
    const struct profile *profile = markers->states.profile;
    scoped(vector_release) marker_list list = { 0 };
    struct gil_hold_reader in = states_read_holds(&markers->states.holds, profile, process);
    for (struct gil_hold hold; gil_hold_next(&in, &hold);) {
        vector_push(&list, (struct marker){ profile_thread_name(profile, hold.thread),
                                            profile_function_title(profile, hold.function),
                                            colours[hold.thread % array_count(colours)],
                                            hold.start_ns / NS_PER_US, hold.end_ns / NS_PER_US });
    }
    put_markers(json, markers, &hold_type, &list, 0);
}
