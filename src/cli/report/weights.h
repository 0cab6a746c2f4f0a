// A profile's weights, in its unit, as the cells of a table and as JSON.
#pragma once

#include "analysis/profile.h"
#include "cli/common/text_table.h"
#include "export/encode/json.h"

// What a column of weights is called: "Time", "Bytes" or "Count".
const char *weight_title(enum unit unit);

// Adds two cells, the share and the weight, both empty for a part of 0.
void weight_add_cells(struct columns *table, enum unit unit, u64 part, u64 whole);

// Adds `key`, in seconds, bytes or as a count. Time also gets the same under KEY_s.
void weight_put(struct json *json, enum unit unit, const char *key, u64 weight);

// The same for a number that is no sum of weights, such as a difference.
void weight_put_estimate(struct json *json, enum unit unit, const char *key, double weight);
