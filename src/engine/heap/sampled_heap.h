// Turns the records of one process into rows. All of it needs the collector's lock.
#pragma once

#include "engine/heap/blocks.h"
#include "engine/heap/ring.h"
#include "engine/heap/stack_server.h"

// What all processes share.
struct heap_session {
    struct collector *collector;
    struct sample_type type;
    u64 last_block;
};

struct sampled_heap {
    struct heap_session *session;
    struct process *process;
    struct heap_hello hello;
    s64 clock_offset_ns;
    struct heap_ring ring;
    struct stack_server *server; // NULL if it could not be started.
    struct heap_blocks blocks;
    u32_vector unannounced_tids; // A source that polls may never hear of them, nor of their end.
    u64 time_ns;                 // Of the last record.
    u64 shutdown_ns;             // Of an embedded interpreter, or 0.
    u64 lost_allocations, lost_frees, lost_unmaps; // As far as they have been written.
    bool has_marked_slots;                         // Whose blocks may be still to come.
};

// Takes over the mapping of the channel. The caller owns the result.
struct sampled_heap *sampled_heap_new(struct heap_session *session, struct process *process,
                                      struct heap_channel *channel, const struct heap_hello *hello);

// Reads the records up to the collector's time, or with `is_last` all. The process takes no more
// samples then.
void sampled_heap_read(struct sampled_heap *heap, bool is_last);

// What has not been read is counted as lost. It queues no sample.
void sampled_heap_abandon(struct sampled_heap *heap);

void sampled_heap_free(struct sampled_heap *heap);
