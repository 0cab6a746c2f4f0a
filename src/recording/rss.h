// Readings of each process's resident memory (RSS), as they are stored and read back.
#pragma once

#include "recording/chunk.h"
#include "recording/model.h"

// Stored in files.
enum rss_flag {
    // The high-water mark was reached since the process's previous reading, or since its start if
    // that is in the recording.
    RSS_NEW_PEAK = 1,
    RSS_FINAL = 2,      // From the end of the program, or of the recording.
    RSS_NO_SIZES = 4,   // `anonymous`, `file` and `swap` are not known.
    RSS_OOM_KILLED = 8, // The OOM killer has ended the process.
    // The mark is that of this process or of a descendant, and it is not known of which.
    RSS_OF_FAMILY = 16,
};

// It holds until the process's next one. Sizes are stored to the KiB.
struct rss_reading {
    u64 time_ns;
    u64 anonymous_bytes;
    u64 file_bytes;       // With shared memory.
    u64 swap_bytes;       // No part of the RSS.
    u64 high_water_bytes; // The kernel's count of the highest RSS since the program began.
    process_id process;
    u32 flags; // enum rss_flag
};

static inline u64 rss_bytes(const struct rss_reading *reading)
{
    return reading->anonymous_bytes + reading->file_bytes;
}

struct recording;

// Reads them file by file; each process's come in order of time. `process` is never 0.
//
//     scoped(rss_reader_free) struct rss_reader in = { .recording = recording };
//     for (struct rss_reading reading; rss_reader_next(&in, &reading);) ...
struct rss_reader {
    const struct recording *recording;
    size_t file, next_chunk, next_row;
    u64 time_us;
    struct chunk_codec codec;
    struct buffer raw;
    struct rows rows;
};

bool rss_reader_next(struct rss_reader *in, struct rss_reading *out);
void rss_reader_free(struct rss_reader *in);
