// One stream of records, through pages of the pool. It has one writer.
#pragma once

#include "stackline/event.h"
#include "stackline/region.h"

struct zone_ring {
    struct zone_page *page; // NULL if it has none.
    uint32_t used;
    uint32_t session; // 0 if it is in none.
    uint64_t stream, sequence;
};

struct ring_record {
    enum zone_code code;
    uint32_t event;
    uint64_t value;
    const char *text;
    size_t text_size;
};

// Ends the stream, and begins another in that session.
void zone_ring_restart(struct zone_ring *ring, uint32_t session);

// Moves on to another page unless this one has that many words free. False if the pool is full.
bool zone_ring_reserve(struct zone_ring *ring, uint32_t words);

// These two need the room to be there.
static inline void zone_ring_put(struct zone_ring *ring, uint64_t word)
{
    struct zone_page *page = ring->page;
    uint32_t used = ring->used;
    page->words[used] = word;
    ring->used = used + 1;
    __atomic_store_n(&page->used, used + 1, __ATOMIC_RELEASE);
}

void zone_ring_put_record(struct zone_ring *ring, const struct ring_record *record);

// Gives the recorder an event's names, in a stream that all threads share, unless it has them.
bool zone_names_publish(struct stackline_event *event, uint32_t session);

// For a fork.
void zone_names_lock(void);
void zone_names_unlock(void);
void zone_names_forked(void);
