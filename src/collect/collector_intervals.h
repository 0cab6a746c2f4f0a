// For a recording that is cut into intervals. Call these on the thread of collector_flush.
#pragma once

#include "collect/collector.h"

// Finishes the file. Keep the lock until the next one has begun, at *end_ns.
must_use struct error *collector_end_interval(struct collector *collector, u64 *end_ns);
void collector_begin_interval(struct collector *collector, int fd, const struct session *session);
// Drops what only a long run piles up. Managed code is for a source that will send it again.
void collector_clean(struct collector *collector, bool forget_managed_code);
// Whatever was ever read of a file would otherwise stay resident. What is mapped comes back more
// cheaply than what was copied. Call it on the thread that names frames.
void collector_drop_file_pages(struct collector *collector, bool copies_too);

// What it holds, with all that has ended a moment ago.
struct collector_census {
    u64 processes, threads, files;
};

struct collector_census collector_census(const struct collector *collector);
