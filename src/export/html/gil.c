// The GIL tracks of the viewer's page. Each lists its holders, which are a thread and a function,
// and has that many rows of the time since the last hold, the length, and the holder's number.
#include "base/scope.h"
#include "export/encode/packed_ints.h"
#include "export/html/page.h"
#include "export/timeline/states.h"

static void write_holder(struct json *json, const struct profile *profile, struct gil_hold hold)
{
    json_begin_object(json);
    html_put_name(json, "name", profile_thread_name(profile, hold.thread));
    json_put_uint(json, "tid", profile->recording->threads.items[hold.thread].tid);
    html_put_name(json, "fn", profile_function_title(profile, hold.function));
    json_end_object(json);
}

static void write_track(struct json *json, const struct profile *profile,
                        const struct gil_hold_reader start)
{
    scoped(map_free) struct map numbers = map_of(u32[2], u32);
    json_begin_object(json);
    json_put_uint(json, "process", start.process);
    json_key(json, "holders");
    json_begin_array(json);
    u64 rows = 0;
    struct gil_hold_reader in = start;
    for (struct gil_hold hold; gil_hold_next(&in, &hold); rows++) {
        bool added;
        u32 *number = map_insert(&numbers, (u32[]){ hold.thread, hold.function }, &added);
        if (added) {
            *number = (u32)numbers.count - 1;
            write_holder(json, profile, hold);
        }
    }
    json_end_array(json);
    json_put_uint(json, "rows", rows);

    struct packed packed = packed_begin(json, "holds");
    u64 last_us = 0;
    in = start;
    for (struct gil_hold hold; gil_hold_next(&in, &hold); last_us = hold.end_ns / NS_PER_US) {
        packed_add(&packed, hold.start_ns / NS_PER_US - last_us);
        packed_add(&packed, hold.end_ns / NS_PER_US - hold.start_ns / NS_PER_US);
        packed_add(&packed,
                   *(u32 *)map_insert(&numbers, (u32[]){ hold.thread, hold.function }, NULL));
    }
    packed_end(&packed);
    json_end_object(json);
}

void html_write_gils(struct json *json, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    scoped(gil_holds_free) struct gil_holds holds = { 0 };
    if (html_has_states(profile))
        gil_holds_build(&holds, recording);
    scoped(memory_free) bool *shown = alloc_zeroed(recording->processes.count, sizeof(bool));
    for (size_t i = 0; i < profile->totals.count; i++)
        shown[recording->threads.items[profile->totals.items[i].thread].process] = true;

    json_key(json, "gils");
    json_begin_array(json);
    for (process_id process = 1; process < recording->processes.count; process++) {
        struct gil_hold_reader start = states_read_holds(&holds, profile, process), probe = start;
        if (shown[process] && gil_hold_next(&probe, &(struct gil_hold){ 0 }))
            write_track(json, profile, start);
    }
    json_end_array(json);
}
