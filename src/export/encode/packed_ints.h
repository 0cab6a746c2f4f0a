// A long run of numbers inside JSON: an array of strings, each the base64 of a zlib stream of whole
// varints. viewer/packed.js reads it.
#pragma once

#include "export/encode/json.h"

struct packed {
    struct json *json;
    struct buffer varints;
};

// Nothing else may be written to `json` until packed_end.
struct packed packed_begin(struct json *json, const char *key);
void packed_add(struct packed *packed, u64 value);
void packed_end(struct packed *packed);
