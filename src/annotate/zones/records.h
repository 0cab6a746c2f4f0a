// Decodes the records of a pool's streams, from a private copy of their words.
#pragma once

#include "annotate/zones/pool.h"
#include "base/map.h"

enum { ZONE_EVENT_CACHE_SIZE = 1024 };

// The program's events, by its own ids.
struct ring_names {
    struct map by_id;
    struct buffer texts;
    struct {
        u32 id;
        zone_event_id row;
    } cache[ZONE_EVENT_CACHE_SIZE];
};

struct ring_stream {
    u64 sequence; // Of the page that is being read.
    u32 position; // In that page.
    u32 tid;
    thread_id thread; // 0 until it has a row in this recording.
    u64_vector open;  // Tokens.
    struct buffer labels;
};

void ring_names_init(struct ring_names *names);
void ring_names_forget_rows(struct ring_names *names);
void ring_names_free(struct ring_names *names);

// Both are false if they met what the library never writes, and left out the rest.
bool ring_names_decode(struct ring_names *names, const u64 *words, size_t count);
bool ring_stream_decode(struct ring_stream *stream, struct ring_names *names,
                        const struct zone_sink *sink, const u64 *words, size_t count);

// Writes the blocks and labels that hold at the start of a recording.
void ring_stream_carry(struct ring_stream *stream, struct ring_names *names, struct writer *writer);
void ring_stream_free(struct ring_stream *stream);

// The time of something that happened that many ticks before `now`.
static inline u64 zone_time_before(struct zone_timing now, u64 ticks)
{
    u64 age_ns = (u64)((unsigned __int128)ticks * now.ns_per_tick >> 32);
    return now.time_ns - min_u64(now.time_ns, age_ns);
}
