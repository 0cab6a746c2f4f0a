// Translates the ids of one file's table into the ids of the merged tables. A file's ids come in
// rising runs, with gaps where a chunk was damaged; memory follows the rows, not the ids.
#pragma once

#include "base/vector.h"

struct id_run {
    u64 first_file_id;
    size_t first_index;
};

struct id_map {
    vector(struct id_run) runs;
    u32_vector ids;
    u64 next_file_id;
};

// Ignores an id that is not above all before it.
void id_map_add(struct id_map *map, u64 file_id, u32 id);

// 0 for 0, and `missing` for an id that the file does not define.
u32 id_map_get(const struct id_map *map, u64 file_id, u32 missing);

void id_map_free(struct id_map *map);
