// The threads' records are merged by time, so that a block can resume, and a span end, on another
// thread than the one that it left. Ranges follow, thread by thread.
#include <math.h>

#include "analysis/zones/zone_nest.h"
#include "base/scope.h"
#include "base/text.h"

// The clocks of two processors may differ by this much, and put a span's end before its beginning.
#define CLOCK_SKEW_NS (10 * NS_PER_US)

struct walked_thread {
    struct zone_stream stream;
    bool started;
    u64 due_ns; // The time of its next record.
    struct zone_nest nest;
    u64 too_deep;
    process_id process;
};

struct process_key {
    u64 process, key;
};

// A suspended block, or a span of which one end has been seen.
struct pending {
    struct zone_history history;
    u64 since_ns;
    thread_id thread;
    zone_event_id event; // 0 for a span's end.
    bool admitted;
};

struct walk {
    struct zone_view view;
    struct chunk_codec codec;
    vector(struct walked_thread *) heap; // By due_ns.
    struct map suspended, spans;
    struct buffer text;
    bool has_labels;
};

static struct process_key key_of(const struct walked_thread *thread)
{
    return (struct process_key){ thread->process, thread->stream.record.key };
}

static void add_text(struct buffer *out, struct bytes text)
{
    if (out->count >= ZONE_TEXT_MAX_SIZE || !text.size)
        return;
    if (out->count)
        buffer_add_byte(out, '\n');
    text_add_utf8(out, text);
}

static void abandon(struct walk *walk, struct pending *block)
{
    const struct zone_visitor *visitor = walk->view.visitor;
    if (block->history.counted && visitor->abandon)
        visitor->abandon(visitor->context, block->event);
    buffer_free(&block->history.text);
}

static void suspend(struct walk *walk, struct walked_thread *thread, u64 time_ns)
{
    struct process_key key = key_of(thread);
    struct pending *block = map_insert(&walk->suspended, &key, NULL);
    abandon(walk, block);
    *block = (struct pending){ .since_ns = time_ns,
                               .event = vector_last(&thread->nest.open).piece.event };
    block->history = zone_nest_pop(&thread->nest, &walk->view, time_ns, ENDING_SUSPENDED);
}

static void resume(struct walk *walk, struct walked_thread *thread, struct open_zone *zone)
{
    struct process_key key = key_of(thread);
    struct pending *block = map_find(&walk->suspended, &key);
    zone->history.has_beginning = false;
    if (!block || block->event != zone->piece.event)
        return;
    zone->history = block->history;
    u64 since_ns = max_u64(block->since_ns, walk->view.from_ns);
    zone->piece.suspended_ns = zone->piece.start_ns - min_u64(since_ns, zone->piece.start_ns);
    map_remove(&walk->suspended, &key);
}

static void finish_span(struct walk *walk, struct pending *span, u64 end_ns,
                        enum zone_ending ending)
{
    struct zone_range range = { span->thread, span->event, span->since_ns,
                                max_u64(end_ns, span->since_ns) };
    if (span->admitted)
        zone_view_span(&walk->view, range, ending, buffer_text(&span->history.text));
    buffer_free(&span->history.text);
}

static void begin_span(struct walk *walk, struct walked_thread *thread,
                       const struct zone_record *record)
{
    struct process_key key = key_of(thread);
    bool added;
    struct pending *span = map_insert(&walk->spans, &key, &added);
    bool has_ended = !added && !span->event && span->thread != thread->nest.thread &&
                     record->time_ns - span->since_ns < CLOCK_SKEW_NS;
    finish_span(walk, span, span->since_ns, ENDING_LOST);
    *span = (struct pending){
        .since_ns = record->time_ns,
        .thread = thread->nest.thread,
        .event = record->event,
        .admitted = zone_nest_admits(&thread->nest, &walk->view, record->event, record->time_ns),
    };
    add_text(&span->history.text, record->text);
    if (has_ended) {
        finish_span(walk, span, record->time_ns, ENDING_ENDED);
        map_remove(&walk->spans, &key);
    }
}

static void end_span(struct walk *walk, struct walked_thread *thread, u64 time_ns)
{
    struct process_key key = key_of(thread);
    struct pending *span = map_insert(&walk->spans, &key, NULL);
    if (span->event) {
        finish_span(walk, span, time_ns, ENDING_ENDED);
        map_remove(&walk->spans, &key);
    } else {
        *span = (struct pending){ .since_ns = time_ns, .thread = thread->nest.thread };
    }
}

static void visit_instant(struct walk *walk, struct walked_thread *thread,
                          const struct zone_record *record)
{
    const struct zone_visitor *visitor = walk->view.visitor;
    thread_id id = thread->nest.thread;
    if (record->time_ns < walk->view.from_ns || record->time_ns >= walk->view.to_ns ||
        !walk->view.profile->thread_selected[id])
        return;
    if (record->op == ZONE_COUNTER && visitor->counter) {
        u64 bits = __builtin_bswap64(record->key);
        double value;
        memcpy(&value, &bits, sizeof(value));
        if (isfinite(value))
            visitor->counter(visitor->context, id, record->event, record->time_ns, value);
    } else if (record->op == ZONE_MARK && visitor->mark &&
               zone_nest_admits(&thread->nest, &walk->view, record->event, record->time_ns)) {
        walk->text.count = 0;
        add_text(&walk->text, record->text);
        visitor->mark(visitor->context, id, record->event, record->time_ns,
                      buffer_text(&walk->text));
    }
}

static void end_all(struct walk *walk, struct walked_thread *thread, u64 time_ns,
                    enum zone_ending ending)
{
    thread->too_deep = 0;
    while (thread->nest.open.count)
        zone_nest_end(&thread->nest, &walk->view, time_ns, ending);
}

static void apply(struct walk *walk, struct walked_thread *thread, const struct zone_record *record)
{
    struct zone_nest *nest = &thread->nest;
    switch (record->op) {
    case ZONE_BEGIN:
    case ZONE_RESUME:
        if (nest->open.count == ZONE_MAX_DEPTH)
            thread->too_deep++;
        else if (record->op == ZONE_BEGIN)
            zone_nest_push(nest, &walk->view, record->event, record->time_ns);
        else
            resume(walk, thread, zone_nest_push(nest, &walk->view, record->event, record->time_ns));
        break;
    case ZONE_END:
    case ZONE_SUSPEND:
        if (thread->too_deep)
            thread->too_deep--;
        else if (nest->open.count && record->op == ZONE_END)
            zone_nest_end(nest, &walk->view, record->time_ns, ENDING_ENDED);
        else if (nest->open.count)
            suspend(walk, thread, record->time_ns);
        break;
    case ZONE_TEXT:
        if (nest->open.count && !thread->too_deep)
            add_text(&vector_last(&nest->open).history.text, record->text);
        break;
    case ZONE_GAP:
        end_all(walk, thread, record->time_ns, ENDING_LOST);
        break;
    case ZONE_SPAN_BEGIN:
        begin_span(walk, thread, record);
        break;
    case ZONE_SPAN_END:
        end_span(walk, thread, record->time_ns);
        break;
    case ZONE_LABEL:
        walk->has_labels = true;
        break;
    default:
        visit_instant(walk, thread, record);
    }
}

static void sift_down(struct walk *walk, size_t at)
{
    struct walked_thread **heap = walk->heap.items, *moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < walk->heap.count; at = child) {
        child += child + 1 < walk->heap.count && heap[child + 1]->due_ns < heap[child]->due_ns;
        if (moved->due_ns <= heap[child]->due_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

// A thread that is not selected may still end what a selected one began.
static void start_threads(struct walk *walk)
{
    const struct profile *profile = walk->view.profile;
    const struct recording *recording = profile->recording;
    scoped(memory_free) bool *wanted = alloc_zeroed(recording->processes.count, sizeof(bool));
    for (thread_id id = 1; id < recording->threads.count; id++)
        wanted[recording->threads.items[id].process] |= profile->thread_selected[id];
    for (thread_id id = 1; id < recording->zones.threads.count; id++) {
        const struct thread_zones *own = &recording->zones.threads.items[id];
        if (!own->end_chunk || !wanted[recording->threads.items[id].process])
            continue;
        struct walked_thread *thread = alloc_new(struct walked_thread);
        thread->stream = zone_stream_open(recording, id, &walk->codec);
        thread->due_ns = recording->zones.chunks.items[own->first_chunk].first_ns;
        thread->nest = (struct zone_nest){ .thread = id, .lane = LANE_BLOCKS };
        thread->process = recording->threads.items[id].process;
        vector_push(&walk->heap, thread);
    }
    for (size_t i = walk->heap.count; i--;)
        sift_down(walk, i);
}

static void walk_records(struct walk *walk)
{
    const struct recording *recording = walk->view.profile->recording;
    while (walk->heap.count) {
        struct walked_thread *thread = walk->heap.items[0];
        if (thread->started)
            apply(walk, thread, &thread->stream.record);
        thread->started = true;
        if (zone_stream_next(&thread->stream)) {
            thread->due_ns = thread->stream.record.time_ns;
        } else {
            u64 end_ns = recording->threads.items[thread->nest.thread].end_ns;
            end_all(walk, thread, max_u64(end_ns, thread->due_ns), ENDING_OPEN);
            vector_free(&thread->nest.open);
            free(thread);
            walk->heap.items[0] = walk->heap.items[--walk->heap.count];
        }
        if (walk->heap.count > 1)
            sift_down(walk, 0);
    }
    for (struct map_entry entry = { 0 }; map_next(&walk->suspended, &entry);)
        abandon(walk, entry.value);
    for (struct map_entry entry = { 0 }; map_next(&walk->spans, &entry);) {
        const struct process_key *key = entry.key;
        finish_span(walk, entry.value, recording->processes.items[key->process].end_ns,
                    ENDING_OPEN);
    }
}

static void walk_ranges(struct zone_view *view, thread_id id)
{
    const struct zones *zones = &view->profile->recording->zones;
    struct zone_nest nest = { .thread = id, .lane = LANE_RANGES };
    scoped(vector_release) u64_vector ends = { 0 };
    for (size_t i = zones->threads.items[id].first_range; i < zones->threads.items[id].end_range;
         i++) {
        struct zone_range range = zones->ranges.items[i];
        while (ends.count && vector_last(&ends) <= range.start_ns)
            zone_nest_end(&nest, view, ends.items[--ends.count], ENDING_ENDED);
        if (!ends.count || (range.end_ns <= vector_last(&ends) && ends.count < ZONE_MAX_DEPTH)) {
            zone_nest_push(&nest, view, range.event, range.start_ns);
            vector_push(&ends, range.end_ns);
        } else if (zone_nest_admits(&nest, view, range.event, range.start_ns)) {
            zone_view_span(view, range, ENDING_ENDED, "");
        }
    }
    while (ends.count)
        zone_nest_end(&nest, view, ends.items[--ends.count], ENDING_ENDED);
    vector_free(&nest.open);
}

bool zone_walk(const struct profile *profile, const struct zone_visitor *visitor)
{
    const struct selection *selection = &profile->selection;
    struct walk walk = {
        .view = { profile, visitor, selection->from_ns, selection_end_ns(selection),
                  .probe = { .recording = profile->recording, .filter = &profile->zone_filter } },
        .suspended = map_of(struct process_key, struct pending),
        .spans = map_of(struct process_key, struct pending),
    };
    start_threads(&walk);
    walk_records(&walk);
    zone_lookup_free(&walk.view.probe); // The ranges start at the beginning again.
    for (thread_id id = 1; id < profile->recording->zones.threads.count; id++)
        walk_ranges(&walk.view, id);

    zone_lookup_free(&walk.view.probe);
    chunk_codec_free(&walk.codec);
    vector_free(&walk.heap);
    map_free(&walk.suspended);
    map_free(&walk.spans);
    buffer_free(&walk.text);
    return walk.has_labels;
}

const char *zone_lane_name(enum zone_lane lane)
{
    static const char *const names[ZONE_LANE_COUNT] = { "zones", "markers", "spans" };
    return names[lane];
}

const char *zone_ending_name(enum zone_ending ending)
{
    static const char *const names[ZONE_ENDING_COUNT] = { "", "suspended", "open", "end lost" };
    return names[ending];
}
