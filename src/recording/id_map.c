#include "recording/id_map.h"

void id_map_add(struct id_map *map, u64 file_id, u32 id)
{
    if (!file_id || file_id > UINT32_MAX || file_id < map->next_file_id)
        return;
    if (file_id != map->next_file_id)
        vector_push(&map->runs, (struct id_run){ file_id, map->ids.count });
    vector_push(&map->ids, id);
    map->next_file_id = file_id + 1;
}

u32 id_map_get(const struct id_map *map, u64 file_id, u32 missing)
{
    if (!file_id)
        return 0;
    size_t low = 0;
    for (size_t high = map->runs.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map->runs.items[middle].first_file_id <= file_id)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return missing;
    struct id_run run = map->runs.items[low - 1];
    size_t end = low < map->runs.count ? map->runs.items[low].first_index : map->ids.count;
    u64 offset = file_id - run.first_file_id;
    return offset < end - run.first_index ? map->ids.items[run.first_index + offset] : missing;
}

void id_map_free(struct id_map *map)
{
    vector_free(&map->runs);
    vector_free(&map->ids);
}
