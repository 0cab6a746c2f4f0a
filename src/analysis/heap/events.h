// All that happens to a recording's heap, as one stream in order of time. A file has its rows only
// roughly in that order. A first pass notes how far back each stretch of them reaches, so the
// second holds no more rows than are out of order. Private to this folder.
#pragma once

#include "recording/heap_reader.h"

// In the order that those of one microsecond come in. A realloc thus never counts twice.
enum heap_event_kind {
    HEAP_EVENT_FILE, // Another file begins.
    HEAP_EVENT_CHANGE,
    HEAP_EVENT_BLOCK,
    HEAP_EVENT_EXEC, // Of these two, `change` has only the process.
    HEAP_EVENT_EXIT,
};

struct heap_event {
    u64 time_ns;
    u64 number; // In order of reading.
    u32 kind;   // enum heap_event_kind
    u32 file;
    union {
        struct sample block;
        struct heap_change change;
    };
};

// Blocks, or changes.
struct heap_event_source {
    u64_vector earliest_ns; // By batch of rows: the lowest time in it and in all after it.
    size_t next_batch;
};

struct heap_events {
    const struct recording *recording;
    struct sample_reader blocks;
    struct heap_reader changes;
    struct heap_event_source sources[2];
    vector(struct heap_event) queue; // A binary heap.
    u64 count;
};

void heap_events_open(struct heap_events *events, const struct recording *recording);
bool heap_events_next(struct heap_events *events, struct heap_event *out);
void heap_events_close(struct heap_events *events);
