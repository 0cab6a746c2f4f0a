// A profile's weights, in its unit, as the cells of a table and as JSON.
#pragma once

#include "analysis/profile.h"
#include "cli/common/text_table.h"
#include "export/encode/json.h"

// What a column of weights is called: "Time", "Bytes" or "Count".
const char *weight_title(enum unit unit);

// Adds two cells, the share and the weight, both empty for a part of 0.
void weight_add_cells(struct columns *table, enum unit unit, u64 part, u64 whole);

// A memory measure's tables have one more column, for the standard error of the weight before it.
// These add its title and its cell, and nothing for other measures.
void weight_add_error_title(struct columns *table, const struct profile *profile);
void weight_add_error(struct columns *table, const struct profile *profile, u64 weight,
                      double variance);

// Adds `key`, in seconds, bytes or as a count. Time also gets the same under KEY_s.
void weight_put(struct json *json, enum unit unit, const char *key, u64 weight);

// Adds a weight as weight_put does, and for a memory measure its standard error as KEY_error.
void weight_put_with_error(struct json *json, const struct profile *profile, const char *key,
                           u64 weight, double variance);

// The same as weight_put for a number that is no sum of weights, such as a difference.
void weight_put_estimate(struct json *json, enum unit unit, const char *key, double weight);
