// Follows a jitdump, the timed binary log of a JIT that Linux's tools/perf/Documentation specifies.
#pragma once

#include "base/buffer.h"
#include "runtime/jit/code_ranges.h"

struct jitdump {
    int fd; // During a read.
    u64 offset;
    u64 read_ns;
    u64 latest_ns;       // Of its records.
    s64 clock_offset_ns; // Of the writer's time namespace.
    bool own_clock;      // Its times are not on CLOCK_MONOTONIC.
    bool corrupt;        // Some records were bad.
    bool lost;           // The start of the next record is unknown, so reading has ended.
    struct map codes;    // The JIT's index of a code -> one more than its index in the table.
    struct map lines;    // Address -> the lines that wait for the code there.
    struct buffer record;
};

void jitdump_init(struct jitdump *dump);
void jitdump_free(struct jitdump *dump);

// Adds the whole records that are new since the last call. `now_ns` is the time just before it.
void jitdump_read(struct jitdump *dump, int fd, u64 now_ns, struct jit_table *table);
