#include "export/perfetto/memory.h"

#include "base/scope.h"
#include "export/perfetto/packet.h"

enum { PACKET_CLOCK_SNAPSHOT = 6, PACKET_PROFILE = 37 };
enum { TRACK_COUNTER = 8, COUNTER_UNIT = 3, UNIT_SIZE_BYTES = 3 };
enum { EVENT_COUNTER_VALUE = 30, INSTANT = 3, COUNTER = 4 };
enum { SNAPSHOT_CLOCK = 1, CLOCK_ID = 1, CLOCK_TIME = 2, MONOTONIC_COARSE = 4, BOOT_TIME = 6 };
enum { PROFILE_DUMP = 5, PROFILE_INDEX = 7 };
enum { DUMP_PID = 1, DUMP_SAMPLE = 2, DUMP_TIME = 9, DUMP_HEAP_NAME = 11 };
enum { HEAP_CALLSTACK = 1, HEAP_BYTES = 2, HEAP_FREED_BYTES = 3, HEAP_COUNT = 5, HEAP_FREES = 6 };

#define FIRST_MEMORY_UUID (1ULL << 42)

static void write_counter(struct output *out, const struct counter_series *series,
                          enum memory_counter counter)
{
    struct buffer *bytes = &out->buffer;
    u64 uuid = FIRST_MEMORY_UUID + (u64)series->process * MEMORY_COUNTER_COUNT + counter;
    struct packet packet =
        perfetto_begin(out, series->values.items[0].time_ns, 0, PACKET_TRACK_DESCRIPTOR);
    protobuf_uint(bytes, TRACK_UUID, uuid);
    protobuf_uint(bytes, TRACK_PARENT, perfetto_process_uuid(series->process));
    protobuf_text(bytes, TRACK_NAME, memory_counter_name(counter));
    size_t descriptor = protobuf_begin(bytes, TRACK_COUNTER);
    protobuf_uint(bytes, COUNTER_UNIT, UNIT_SIZE_BYTES);
    protobuf_end(bytes, descriptor);
    perfetto_end(out, packet);

    for (size_t i = 0; i < series->values.count; i++) {
        struct counter_value value = series->values.items[i];
        packet = perfetto_begin(out, value.time_ns, SEQUENCE_NEEDS_STATE, PACKET_TRACK_EVENT);
        protobuf_uint(bytes, EVENT_TYPE, COUNTER);
        protobuf_uint(bytes, EVENT_TRACK, uuid);
        protobuf_uint(bytes, EVENT_COUNTER_VALUE, (u64)value.value);
        perfetto_end(out, packet);
    }
}

static void write_oom_kill(struct output *out, const struct profile *profile, process_id process)
{
    struct packet packet = perfetto_begin(out, profile->recording->processes.items[process].end_ns,
                                          SEQUENCE_NEEDS_STATE, PACKET_TRACK_EVENT);
    protobuf_uint(&out->buffer, EVENT_TYPE, INSTANT);
    protobuf_uint(&out->buffer, EVENT_TRACK, perfetto_process_uuid(process));
    protobuf_text(&out->buffer, EVENT_NAME, OOM_KILL_TITLE);
    perfetto_end(out, packet);
}

void perfetto_write_memory(struct output *out, const struct tracks *tracks,
                           const struct memory_tracks *memory)
{
    struct counter_series series = { 0 };
    for (size_t i = 0; i < tracks->list.count; i++) {
        const struct track *track = &tracks->list.items[i];
        if (!track->starts_process)
            continue;
        for (enum memory_counter counter = 0; counter < MEMORY_COUNTER_COUNT; counter++) {
            if (memory_counter_read(memory, track->process, counter, &series))
                write_counter(out, &series, counter);
        }
        if (memory->by_process[track->process].rss.was_oom_killed)
            write_oom_kill(out, tracks->profile, track->process);
    }
    vector_free(&series.values);
}

// The time of a dump is on a clock of its own, which is here the same as the trace's.
static void write_clocks(struct output *out, u64 time_ns)
{
    struct packet packet = perfetto_begin(out, time_ns, 0, PACKET_CLOCK_SNAPSHOT);
    static const u32 ids[] = { MONOTONIC_COARSE, BOOT_TIME };
    for (size_t i = 0; i < array_count(ids); i++) {
        size_t clock = protobuf_begin(&out->buffer, SNAPSHOT_CLOCK);
        protobuf_uint(&out->buffer, CLOCK_ID, ids[i]);
        protobuf_uint(&out->buffer, CLOCK_TIME, time_ns);
        protobuf_end(&out->buffer, clock);
    }
    perfetto_end(out, packet);
}

struct site {
    process_id process;
    u32 stack;
    u64 heap[HEAP_VALUE_COUNT];
};

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return compare_u64(a->process, b->process) ?: compare_u64(a->stack, b->stack);
}

// What is in use may have been allocated before the recording.
static void add_site(struct buffer *bytes, const struct site *site)
{
    u64 space = max_u64(site->heap[ALLOC_SPACE], site->heap[INUSE_SPACE]);
    u64 objects = max_u64(site->heap[ALLOC_OBJECTS], site->heap[INUSE_OBJECTS]);
    size_t sample = protobuf_begin(bytes, DUMP_SAMPLE);
    protobuf_uint(bytes, HEAP_CALLSTACK, site->stack);
    protobuf_uint(bytes, HEAP_BYTES, space);
    protobuf_uint(bytes, HEAP_FREED_BYTES, space - site->heap[INUSE_SPACE]);
    protobuf_uint(bytes, HEAP_COUNT, objects);
    protobuf_uint(bytes, HEAP_FREES, objects - site->heap[INUSE_OBJECTS]);
    protobuf_end(bytes, sample);
}

// Writes the sites of the first one's process, and returns their number. A stack may come only
// once.
static size_t add_dump(struct buffer *bytes, struct site *sites, size_t count, u32 pid, u64 time_ns)
{
    size_t dump = protobuf_begin(bytes, PROFILE_DUMP);
    protobuf_uint(bytes, DUMP_PID, pid);
    protobuf_uint(bytes, DUMP_TIME, time_ns);
    protobuf_text(bytes, DUMP_HEAP_NAME, "heap");
    size_t i = 0;
    for (; i < count && sites[i].process == sites[0].process; i++) {
        if (i + 1 == count || compare_sites(&sites[i], &sites[i + 1])) {
            add_site(bytes, &sites[i]);
            continue;
        }
        for (enum heap_value value = 0; value < HEAP_VALUE_COUNT; value++)
            sites[i + 1].heap[value] += sites[i].heap[value];
    }
    protobuf_end(bytes, dump);
    return i;
}

void perfetto_write_heap(struct output *out, const struct tracks *tracks,
                         const struct stack_table *table, const struct heap_totals *heap)
{
    const struct recording *recording = heap->profile.recording;
    scoped(memory_free) u32 *pids = alloc_zeroed(recording->processes.count, sizeof(u32));
    for (size_t i = 0; i < tracks->list.count; i++)
        pids[tracks->list.items[i].process] = tracks->list.items[i].pid.unique;
    scoped(vector_release) vector(struct site) sites = { 0 };
    for (size_t i = 0; i < heap->totals.list.count; i++) {
        const struct labelled_total *total = &heap->totals.list.items[i];
        struct site site = { .process = recording->threads.items[total->total.thread].process,
                             .stack = table->by_stack_id.items[total->total.stack] };
        memcpy(site.heap, total->heap, sizeof(site.heap));
        vector_push(&sites, site);
    }
    vector_sort(&sites, compare_sites);

    u64 time_ns = heap->held.heap.moment_ns;
    write_clocks(out, time_ns);
    struct packet packet = perfetto_begin(out, time_ns, SEQUENCE_NEEDS_STATE, PACKET_PROFILE);
    protobuf_uint(&out->buffer, PROFILE_INDEX, 0);
    for (size_t done = 0; done < sites.count;)
        done += add_dump(&out->buffer, sites.items + done, sites.count - done,
                         pids[sites.items[done].process], time_ns);
    perfetto_end(out, packet);
}
