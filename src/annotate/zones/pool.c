#include "annotate/zones/pool.h"

#include "annotate/zones/records.h"
#include "base/alloc.h"
#include "stackline/layout.h"

// More than a program can lose between two reads.
#define MAX_LOST_AT_ONCE (1ULL << 36)

#define read_once(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

// What a page's header said at the scan.
struct sighting {
    u64 stream, sequence, taken_ticks;
    u32 index, state, used, tid;
};

struct zone_pool {
    struct zone_header *header;
    struct zone_page *pages;
    u32 page_count, session;
    u64 lost;
    vector(struct sighting) sightings;
    struct map streams; // Its number -> struct ring_stream
    struct ring_names names;
    u64 words[ZONE_PAGE_WORDS];
};

struct zone_pool *zone_pool_new(void *memory, size_t size, u32 session)
{
    struct zone_header *header = memory;
    if (size < ZONE_HEADER_SIZE || (size - ZONE_HEADER_SIZE) / ZONE_PAGE_SIZE > ZONE_MAX_PAGES ||
        header->magic != ZONE_MAGIC || header->version != ZONE_LAYOUT_VERSION)
        return NULL;
    struct zone_pool *pool = alloc_new(struct zone_pool);
    pool->header = header;
    pool->pages = (struct zone_page *)((u8 *)memory + ZONE_HEADER_SIZE);
    pool->page_count = (u32)((size - ZONE_HEADER_SIZE) / ZONE_PAGE_SIZE);
    pool->session = session;
    pool->streams = map_of(u64, struct ring_stream);
    ring_names_init(&pool->names);
    return pool;
}

void zone_pool_free(struct zone_pool *pool)
{
    if (!pool)
        return;
    for (struct map_entry entry = { 0 }; map_next(&pool->streams, &entry);)
        ring_stream_free(entry.value);
    map_free(&pool->streams);
    ring_names_free(&pool->names);
    vector_free(&pool->sightings);
    free(pool);
}

static void sight_page(struct zone_pool *pool, u32 index, bool wants_names)
{
    struct zone_page *page = &pool->pages[index];
    struct sighting seen = { .index = index, .state = read_once(page->state) };
    if (seen.state == ZONE_PAGE_BLANK)
        return;
    if (read_once(page->session) != pool->session) {
        if (seen.state != ZONE_PAGE_OPEN)
            zone_page_release(pool->header, pool->pages, index);
        return;
    }
    seen.stream = read_once(page->stream);
    if ((seen.stream == ZONE_NAMES_STREAM) != wants_names)
        return;
    seen.sequence = read_once(page->sequence);
    seen.taken_ticks = read_once(page->taken_ticks);
    seen.tid = read_once(page->tid);
    seen.used = read_once(page->used);
    vector_push(&pool->sightings, seen);
}

static void sight_pages(struct zone_pool *pool, bool wants_names)
{
    for (u32 first = 0; first < pool->page_count; first += 64) {
        for (u64 taken = read_once(pool->header->taken[first / 64]); taken; taken &= taken - 1) {
            u32 index = first + (u32)__builtin_ctzll(taken);
            if (index < pool->page_count)
                sight_page(pool, index, wants_names);
        }
    }
}

static int in_reading_order(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    return compare_u64(a->stream, b->stream) ?: compare_u64(a->sequence, b->sequence);
}

// Names are written before their first use. So they are looked at last, and read first.
void zone_pool_scan(struct zone_pool *pool)
{
    pool->sightings.count = 0;
    sight_pages(pool, false);
    sight_pages(pool, true);
    vector_sort(&pool->sightings, in_reading_order);
}

// NULL if the page must wait: for the one before it, which the scan can miss, or for its thread.
static struct ring_stream *stream_for(struct zone_pool *pool, const struct sighting *seen,
                                      const struct zone_sink *sink)
{
    struct ring_stream *stream = map_find(&pool->streams, &seen->stream);
    if (!stream && seen->sequence == 0 && pool->streams.count <= pool->page_count) {
        stream = map_insert(&pool->streams, &seen->stream, NULL);
        stream->tid = seen->tid;
    }
    if (!stream || stream->sequence != seen->sequence)
        return NULL;
    if (stream->thread || seen->stream == ZONE_NAMES_STREAM)
        return stream;
    u64 age = sink->now.ticks - min_u64(sink->now.ticks, seen->taken_ticks);
    stream->thread =
        sink->find_thread(sink->context, stream->tid, zone_time_before(sink->now, age));
    if (stream->thread)
        ring_stream_carry(stream, &pool->names, sink->writer);
    return stream->thread ? stream : NULL;
}

static bool read_words(struct zone_pool *pool, struct ring_stream *stream,
                       const struct sighting *seen, const struct zone_sink *sink, u64 *total)
{
    if (seen->used > ZONE_PAGE_WORDS || seen->used < stream->position)
        return false;
    size_t count = seen->used - stream->position;
    memcpy(pool->words, &pool->pages[seen->index].words[stream->position], count * sizeof(u64));
    stream->position = seen->used;
    *total += count;
    return seen->stream == ZONE_NAMES_STREAM
               ? ring_names_decode(&pool->names, pool->words, count)
               : ring_stream_decode(stream, &pool->names, sink, pool->words, count);
}

static void cut_stream(struct ring_stream *stream, struct writer *writer, u64 time_ns)
{
    if (stream->thread && (stream->open.count || stream->labels.count))
        zone_writer_gap(writer_zones(writer), stream->thread, time_ns);
    stream->open.count = stream->labels.count = 0;
}

struct zone_yield zone_pool_read(struct zone_pool *pool, const struct zone_sink *sink)
{
    struct zone_yield yield = { 0 };
    for (size_t i = 0; i < pool->sightings.count; i++) {
        const struct sighting *seen = &pool->sightings.items[i];
        struct ring_stream *stream = stream_for(pool, seen, sink);
        if (!stream)
            continue;
        if (!read_words(pool, stream, seen, sink, &yield.words)) {
            yield.is_damaged = true;
            cut_stream(stream, sink->writer, 0);
        }
        if (seen->state == ZONE_PAGE_OPEN)
            continue;
        zone_page_release(pool->header, pool->pages, seen->index);
        stream->sequence++;
        stream->position = 0;
        if (seen->state != ZONE_PAGE_FULL) {
            ring_stream_free(stream);
            map_remove(&pool->streams, &seen->stream);
        }
    }
    pool->sightings.count = 0;

    u64 lost = read_once(pool->header->lost);
    if (lost - pool->lost <= MAX_LOST_AT_ONCE)
        yield.lost = lost - pool->lost;
    else
        yield.is_damaged = true;
    pool->lost = lost;
    return yield;
}

void zone_pool_forget_rows(struct zone_pool *pool)
{
    ring_names_forget_rows(&pool->names);
    for (struct map_entry entry = { 0 }; map_next(&pool->streams, &entry);)
        ((struct ring_stream *)entry.value)->thread = 0;
}

void zone_pool_cut(struct zone_pool *pool, struct writer *writer, u64 time_ns)
{
    for (struct map_entry entry = { 0 }; map_next(&pool->streams, &entry);)
        cut_stream(entry.value, writer, time_ns);
}
