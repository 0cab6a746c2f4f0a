// The RSS and the heap of the page's processes. Sizes are in KiB, and times in microseconds since
// the point before.
#include "export/encode/packed_ints.h"
#include "export/html/page.h"

static void add_time(struct packed *packed, u64 *last_us, u64 time_ns)
{
    u64 time_us = max_u64(time_ns / NS_PER_US, *last_us);
    packed_add(packed, time_us - *last_us);
    *last_us = time_us;
}

static void add_size(struct packed *packed, u64 bytes)
{
    packed_add(packed, (bytes + 512) >> 10);
}

static void add_points(struct packed *packed, const struct memory_track *track)
{
    u64 last_us = 0;
    for (size_t i = 0; i < track->rss.points.count; i++) {
        const struct rss_point *point = &track->rss.points.items[i];
        add_time(packed, &last_us, point->time_ns);
        add_size(packed, point->peak_bytes);
        add_size(packed, point->anonymous_bytes);
        add_size(packed, point->file_bytes);
        add_size(packed, point->swap_bytes);
    }
    last_us = 0;
    for (size_t i = 0; i < track->heap.count; i++) {
        add_time(packed, &last_us, track->heap.items[i].time_ns);
        add_size(packed, track->heap.items[i].peak_bytes);
        add_size(packed, track->heap.items[i].bytes);
    }
}

void html_write_memory(struct json *json, const struct memory_tracks *memory, const bool *is_shown)
{
    const struct recording *recording = memory->profile->recording;
    json_key(json, "memory");
    json_begin_object(json);
    json_key(json, "processes");
    json_begin_array(json);
    for (process_id id = 1; id < recording->processes.count; id++) {
        const struct memory_track *track = &memory->by_process[id];
        if (!is_shown[id])
            continue;
        json_begin_object(json);
        json_put_uint(json, "process", id);
        json_put_uint(json, "from", recording->processes.items[id].start_ns);
        json_put_uint(json, "to", recording->processes.items[id].end_ns);
        json_put_bool(json, "notable", memory->is_notable[id]);
        json_put_bool(json, "oomKilled", track->rss.was_oom_killed);
        json_put_uint(json, "rssPoints", track->rss.points.count);
        json_put_uint(json, "heapPoints", track->heap.count);
        json_end_object(json);
    }
    json_end_array(json);
    struct packed packed = packed_begin(json, "points");
    for (process_id id = 1; id < recording->processes.count; id++) {
        if (is_shown[id])
            add_points(&packed, &memory->by_process[id]);
    }
    packed_end(&packed);
    json_end_object(json);
}
