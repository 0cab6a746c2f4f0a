#include "recording/zones.h"

enum { SCOPE_MAX_DEPTH = 1024 };

zone_event_id zones_add_event(struct zones *zones, struct zone_event_row row)
{
    if (!zones->events.count) {
        vector_resize(&zones->events, 1);
        zones->event_ids = map_of(struct zone_event_row, zone_event_id);
        zones->group_ids = map_of(string_id[2], zone_group_id);
    }
    zone_event_id *id = map_insert(&zones->event_ids, &row, NULL);
    if (*id)
        return *id;
    *id = (u32)zones->events.count;
    zone_group_id *group =
        map_insert(&zones->group_ids, (string_id[]){ row.subsystem, row.name }, NULL);
    if (!*group)
        *group = *id;
    vector_push(&zones->events, (struct zone_event){ row, *group });
    return *id;
}

scope_id zones_add_scope(struct zones *zones, struct scope_row row)
{
    if (!zones->scopes.count) {
        vector_resize(&zones->scopes, 1);
        zones->scope_ids = map_of(struct scope_row, scope_id);
    }
    u32 depth = zones->scopes.items[row.parent].depth;
    if (depth == SCOPE_MAX_DEPTH)
        return row.parent;
    scope_id *id = map_insert(&zones->scope_ids, &row, NULL);
    if (!*id) {
        *id = (u32)zones->scopes.count;
        vector_push(&zones->scopes, (struct zone_scope){ row, depth + 1 });
    }
    return *id;
}

static int compare_chunks(const void *a, const void *b)
{
    const struct zone_chunk *left = a, *right = b;
    int order = compare_u64(left->thread, right->thread) ?: compare_u64(left->file, right->file);
    return order ? order : compare_u64(left->order, right->order);
}

static int compare_ranges(const void *a, const void *b)
{
    const struct zone_range *left = a, *right = b;
    if (left->thread != right->thread)
        return compare_u64(left->thread, right->thread);
    if (left->start_ns != right->start_ns)
        return compare_u64(left->start_ns, right->start_ns);
    int order = compare_u64(right->end_ns, left->end_ns);
    return order ? order : compare_u64(left->event, right->event);
}

void zones_index(struct zones *zones, size_t thread_count)
{
    map_free(&zones->event_ids);
    map_free(&zones->group_ids);
    map_free(&zones->scope_ids);
    if (!zones_any(zones))
        return;
    vector_sort(&zones->chunks, compare_chunks);
    vector_sort(&zones->ranges, compare_ranges);
    vector_resize(&zones->threads, thread_count);
    for (size_t i = 0; i < zones->chunks.count; i++) {
        struct thread_zones *thread = &zones->threads.items[zones->chunks.items[i].thread];
        if (!thread->end_chunk)
            thread->first_chunk = i;
        thread->end_chunk = i + 1;
        zones->end_ns = max_u64(zones->end_ns, zones->chunks.items[i].last_ns);
    }
    for (size_t i = 0; i < zones->ranges.count; i++) {
        struct thread_zones *thread = &zones->threads.items[zones->ranges.items[i].thread];
        if (!thread->end_range)
            thread->first_range = i;
        thread->end_range = i + 1;
        zones->end_ns = max_u64(zones->end_ns, zones->ranges.items[i].end_ns);
    }
}

void zones_free(struct zones *zones)
{
    vector_free(&zones->events);
    vector_free(&zones->chunks);
    vector_free(&zones->ranges);
    vector_free(&zones->threads);
    vector_free(&zones->scopes);
    map_free(&zones->event_ids);
    map_free(&zones->group_ids);
    map_free(&zones->scope_ids);
}

bool zones_on_thread(const struct zones *zones, thread_id thread)
{
    return thread < zones->threads.count &&
           (zones->threads.items[thread].end_chunk || zones->threads.items[thread].end_range);
}
