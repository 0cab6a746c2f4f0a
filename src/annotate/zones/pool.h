// Reads the pages of one program's pool (stackline/layout.h) into a recording. It works on plain
// memory, and trusts none of it: the program may change any byte at any moment.
#pragma once

#include "recording/writer.h"

struct zone_pool;

// A moment on the pool's clock and in the recording.
struct zone_timing {
    u64 ticks;
    u64 time_ns;
    u64 ns_per_tick; // With 32 bits of fraction.
};

struct zone_sink {
    struct writer *writer;
    struct zone_timing now; // Later than the scan.
    // The row of the thread that had that tid, in the program's namespace, at that time. With 0 its
    // records wait.
    thread_id (*find_thread)(void *context, u32 tid, u64 time_ns);
    void *context;
};

struct zone_yield {
    u64 words;
    u64 lost;
    bool is_damaged;
};

// NULL unless the memory has this version's header and a possible size. It must be aligned to 8
// bytes, and outlive the pool. Only pages of that session are read.
struct zone_pool *zone_pool_new(void *memory, size_t size, u32 session);
void zone_pool_free(struct zone_pool *pool);

// Notes how far each thread has written. zone_pool_read then takes that much, and frees full pages.
void zone_pool_scan(struct zone_pool *pool);
struct zone_yield zone_pool_read(struct zone_pool *pool, const struct zone_sink *sink);

// The writer has begun another recording. The next read carries open blocks and labels into it.
void zone_pool_forget_rows(struct zone_pool *pool);

// Says that nothing is known of any thread after that time.
void zone_pool_cut(struct zone_pool *pool, struct writer *writer, u64 time_ns);
