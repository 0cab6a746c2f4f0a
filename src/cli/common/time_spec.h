// A point in time as --from and --to take it: from the start of a recording, or on the wall clock.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

// On the wall clock a bound is in ns since 1970, and otherwise in ns since the start.
struct time_spec {
    bool is_given;
    bool is_on_clock;
    u64 ns;
};

struct time_range {
    struct time_spec from, to;
};

// Either text may be NULL. Each is like "1.5s", "-10m", "now", "03:12", "yesterday 03:12:30",
// "2026-12-25 03:12", "2026-12-25T03:12:00Z" or "@1798168320". A time of day is the last one that
// has come, but in `to` after another time on the clock it is the next one after that.
must_use struct error *time_range_parse(const char *from, const char *to, u64 now_unix_ns,
                                        struct time_range *out);

// Appends a local time like "2026-12-25 03:12:00 CET".
void time_spec_add_text(struct buffer *out, u64 unix_ns);
