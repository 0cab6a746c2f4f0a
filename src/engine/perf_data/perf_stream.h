// Reads the records of a perf.data in the order of the file, and unpacks compressed ones.
//
//     scoped(perf_stream_free) struct perf_stream in = perf_stream_of(data);
//     for (struct perf_data_record record; perf_stream_next(&in, &record);) ...
//     if (in.failure) ...
#pragma once

#include <zstd.h>

#include "engine/perf_data/perf_data.h"

// Bytes that have been read, and how many of them have been used.
struct perf_window {
    struct buffer bytes;
    size_t used;
};

struct perf_stream {
    const struct perf_data *data;
    u64 offset; // In the file, of what follows `stored`.
    struct perf_window stored, unpacked;
    ZSTD_DStream *zstd; // One frame runs through all compressed records.
    ZSTD_inBuffer packed;
    bool zstd_has_more;
    struct error *failure; // Why it ended early. Take it, or it is freed with the stream.
};

struct perf_stream perf_stream_of(const struct perf_data *data);

// The record is valid until the next call.
bool perf_stream_next(struct perf_stream *in, struct perf_data_record *out);
void perf_stream_free(struct perf_stream *in);
