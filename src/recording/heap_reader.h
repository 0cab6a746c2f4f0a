// Reads a recording's heap changes, file by file and as they were written. Of a recording that is
// being tailed it gives those of the latest advance. An op is in range and a process is never 0.
//
//     scoped(heap_reader_free) struct heap_reader in = { .recording = recording };
//     for (struct heap_change change; heap_reader_next(&in, &change);) ...
#pragma once

#include "recording/heap_rows.h"
#include "recording/recording.h"

struct heap_reader {
    const struct recording *recording;
    size_t file; // That of the latest change.
    size_t next_chunk;
    size_t next_row;
    u64 time_us, block;
    u64 undecodable_chunks;
    struct chunk_codec codec;
    struct buffer raw;
    struct rows rows;
};

bool heap_reader_next(struct heap_reader *in, struct heap_change *out);
void heap_reader_free(struct heap_reader *in);
