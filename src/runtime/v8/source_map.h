// A source map (ECMA-426), which leads from a compiled or bundled script back to its sources.
#pragma once

#include "base/interner.h"

// Lines and columns count from 0.
struct mapped_place {
    u32 source; // An index into `sources`, or NO_SOURCE.
    u32 line, column;
};

enum { NO_SOURCE = UINT32_MAX };

struct map_segment {
    u32 line, column; // In the script.
    struct mapped_place original;
};

// All zeros is one that maps nothing.
struct source_map {
    vector(struct map_segment) segments; // In order.
    u32_vector sources;                  // Ids in `texts`, of URLs as the map has them.
    u32 source_root;
    struct interner texts;
};

// The text is untrusted. If it is corrupt, the result is false and the map stays empty.
bool source_map_parse(struct source_map *map, struct bytes json);
struct mapped_place source_map_find(const struct source_map *map, u32 line, u32 column);
void source_map_free(struct source_map *map);

// The value of a digit of Base64, or -1.
int base64_digit(u32 character);
