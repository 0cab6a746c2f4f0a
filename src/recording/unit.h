// What a sample's weight counts, and how a weight is shown.
#pragma once

#include "base/types.h"

// Stored in files.
enum unit { UNIT_COUNT, UNIT_BYTES, UNIT_NANOSECONDS };
enum { UNIT_LAST = UNIT_NANOSECONDS };

// A short text, returned by value. `f().text` lasts to the end of the statement.
struct phrase {
    char text[96];
};

// Of a weight as it is stored, in pprof's words: "count", "bytes" or "nanoseconds".
const char *unit_weight_name(enum unit unit);

// Of a weight as reports give it: "count", "bytes" or "seconds"; and the weight in that unit.
const char *unit_name(enum unit unit);
double unit_value(enum unit unit, double weight);

// Like "1250", "1.22 MiB" or "1.250 s".
struct phrase unit_format(enum unit unit, u64 weight);
