// stackline report --by zone, and the zones in record's summary.
#pragma once

#include "analysis/zones/zone_ranking.h"
#include "cli/report/waits.h"

void report_zones(struct report *report, struct row_limit limit, bool by_total, bool as_json,
                  struct output *out);

// Appends a headline, and a table of the first `count` zones.
void report_add_zones(const struct profile *profile, const struct zone_ranking *ranking,
                      size_t count, size_t line_width, struct buffer *out);
