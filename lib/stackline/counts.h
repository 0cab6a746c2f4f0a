// What the counts back end has gathered, for its report.
#pragma once

#include "stackline/event.h"

struct zone_count {
    const struct stackline_event *event; // The first of its name.
    uint64_t calls, self_ns, total_ns;
};

struct zone_counts {
    struct zone_count *rows;
    size_t count;
    size_t mapped_size;
    uint64_t elapsed_ns;
};

// Blocks that are open count up to now. False without memory; otherwise the caller unmaps the rows.
bool zone_counts_gather(struct zone_counts *out);

// Reads where the report at exit goes, and writes it.
void zone_counts_configure(void);
void zone_counts_report_at_exit(void);
