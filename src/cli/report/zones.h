// stackline report --by zone, and the zones in record's summary.
#pragma once

#include "analysis/zones/slowest.h"
#include "analysis/zones/zone_ranking.h"
#include "cli/report/waits.h"

void report_zones(struct report *report, struct row_limit limit, bool by_total, bool as_json,
                  struct output *out);

// Appends a headline, and a table of the first `count` zones.
void report_add_zones(const struct profile *profile, const struct zone_ranking *ranking,
                      size_t count, size_t line_width, struct buffer *out);

void report_slowest(struct report *report, size_t limit, bool as_json, struct output *out);

// Appends a table of the first `count` instances, and unless `operands` is NULL the commands that
// show their insides.
void report_add_slowest(const struct profile *profile, const struct slowest *slowest, size_t count,
                        const char *operands, size_t line_width, struct buffer *out);

// Adds a cell with a length of time, in a unit that suits it.
void report_add_length(struct columns *table, u64 length_ns);
