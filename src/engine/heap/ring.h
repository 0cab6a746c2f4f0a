// The recorder's end of the ring of records. The process may write anything there at any time.
#pragma once

#include "base/types.h"
#include "heap/layout.h"

struct heap_ring {
    struct heap_channel *channel;
    u64 tail;
    u64 end; // Of what is to be read for now.
};

// Begins a round, which ends however fast records come.
void heap_ring_begin(struct heap_ring *ring);

// Copies the next record, and leaves it there. With `is_last`, those that a dying thread has left
// half written are passed over.
bool heap_ring_peek(struct heap_ring *ring, bool is_last, struct heap_record *out);

static inline void heap_ring_drop(struct heap_ring *ring)
{
    ring->tail++;
}

// Gives the room back, and shows that the recorder is alive. True if the round has reached its end.
bool heap_ring_end(struct heap_ring *ring);
