#include "export/timeline/memory_tracks.h"

#include "analysis/heap/replay.h"
#include "base/scope.h"

enum { HEAP_POINTS_PER_TRACK = 4096, MOST_NOTABLE = 32 };

struct heap_tracer {
    struct memory_tracks *memory;
    u64 from_ns, slot_ns;
};

// All changes within one slot of time make one point, as do all before the selection.
static void change_heap(struct heap_tracer *tracer, const struct sample *block, u64 time_ns,
                        u64 added, u64 removed)
{
    process_id process = tracer->memory->profile->recording->threads.items[block->thread].process;
    __auto_type points = &tracer->memory->by_process[process].heap;
    struct heap_point last = points->count ? vector_last(points) : (struct heap_point){ 0 };
    u64 bytes = last.bytes + added - removed;
    bool is_early = time_ns < tracer->from_ns;
    struct heap_point point = { max_u64(time_ns, tracer->from_ns), bytes, bytes };
    if (is_early) {
        points->count = 0;
    } else if (points->count > 1 && time_ns / tracer->slot_ns == last.time_ns / tracer->slot_ns) {
        point.peak_bytes = max_u64(bytes, last.peak_bytes);
        points->count--;
    }
    vector_push(points, point);
}

static void on_begin(void *tracer, struct heap_block *block, u64 time_ns)
{
    change_heap(tracer, &block->sample, time_ns, block->sample.weight, 0);
}

static void on_end(void *tracer, struct heap_block *block, u64 time_ns)
{
    change_heap(tracer, &block->sample, time_ns, 0, block->sample.weight);
}

static void trace_heaps(struct memory_tracks *memory)
{
    const struct recording *recording = memory->profile->recording;
    const struct selection *selection = &memory->profile->selection;
    u64 to_ns = min_u64(selection_end_ns(selection), recording->duration_ns);
    struct heap_tracer tracer = {
        .memory = memory,
        .from_ns = selection->from_ns,
        .slot_ns = (to_ns - min_u64(to_ns, selection->from_ns)) / HEAP_POINTS_PER_TRACK + 1,
    };
    scoped(heap_replay_free) struct heap_replay replay;
    heap_replay_init(&replay, recording,
                     (struct heap_scope){ .pid = selection->pid, .to_ns = selection->to_ns },
                     (struct heap_observer){ &tracer, on_begin, on_end });
    heap_replay_advance(&replay);
}

static int compare_falling(const void *a, const void *b)
{
    return compare_u64(*(const u64 *)b, *(const u64 *)a);
}

// The victims of the OOM killer, and the few that come near the highest peak.
static void find_notable(struct memory_tracks *memory)
{
    const struct selection *selection = &memory->profile->selection;
    size_t count = memory->profile->recording->processes.count;
    if (selection->focus || selection->zone || selection->labels[0])
        return;
    scoped(memory_free) u64 *peaks = alloc_zeroed(count + MOST_NOTABLE + 1, sizeof(u64));
    for (size_t id = 0; id < count; id++)
        peaks[id] = memory->by_process[id].peak_rss_bytes;
    qsort(peaks, count, sizeof(u64), compare_falling);
    u64 above = max_u64(peaks[0] / 4, peaks[MOST_NOTABLE]);
    for (size_t id = 1; id < count; id++)
        memory->is_notable[id] = memory->by_process[id].peak_rss_bytes > above ||
                                 memory->by_process[id].rss.was_oom_killed;
}

void memory_tracks_build(struct memory_tracks *memory, const struct profile *profile)
{
    size_t count = profile->recording->processes.count;
    *memory = (struct memory_tracks){ profile, alloc_zeroed(count, sizeof(struct memory_track)),
                                      alloc_zeroed(count, sizeof(bool)) };
    scoped(vector_release) rss_tracks all = { 0 };
    rss_tracks_read(profile, &all);
    for (size_t i = 0; i < all.count; i++) {
        struct memory_track *track = &memory->by_process[all.items[i].process];
        track->rss = all.items[i];
        for (size_t j = 0; j < track->rss.points.count; j++)
            track->peak_rss_bytes =
                max_u64(track->peak_rss_bytes, track->rss.points.items[j].peak_bytes);
    }
    trace_heaps(memory);
    find_notable(memory);
}

void memory_tracks_free(struct memory_tracks *memory)
{
    for (size_t id = 0; id < memory->profile->recording->processes.count; id++) {
        vector_free(&memory->by_process[id].rss.points);
        vector_free(&memory->by_process[id].heap);
    }
    free(memory->by_process);
    free(memory->is_notable);
}

const char *memory_counter_name(enum memory_counter counter)
{
    static const char *const names[MEMORY_COUNTER_COUNT] = { "RSS", "RSS anonymous", "RSS file",
                                                             "Swap", "Heap" };
    return names[counter];
}

static void add_value(struct counter_series *out, u64 time_ns, u64 bytes, u64 peak_bytes)
{
    struct counter_value last =
        out->values.count ? vector_last(&out->values) : (struct counter_value){ 0 };
    if (peak_bytes > bytes && (double)peak_bytes > last.value) {
        u64 spike_ns = max_u64(time_ns - min_u64(time_ns, NS_PER_US), last.time_ns);
        last = vector_push(&out->values, (struct counter_value){ spike_ns, (double)peak_bytes });
    }
    if ((double)bytes != last.value)
        vector_push(&out->values, (struct counter_value){ time_ns, (double)bytes });
}

bool memory_counter_read(const struct memory_tracks *memory, process_id process,
                         enum memory_counter counter, struct counter_series *out)
{
    const struct memory_track *track = &memory->by_process[process];
    out->process = process;
    out->values.count = 0;
    for (size_t i = 0; counter == COUNTER_HEAP && i < track->heap.count; i++) {
        const struct heap_point *point = &track->heap.items[i];
        add_value(out, point->time_ns, point->bytes, point->peak_bytes);
    }
    for (size_t i = 0; counter != COUNTER_HEAP && i < track->rss.points.count; i++) {
        const struct rss_point *point = &track->rss.points.items[i];
        u64 sizes[] = { point->anonymous_bytes + point->file_bytes, point->anonymous_bytes,
                        point->file_bytes, point->swap_bytes };
        add_value(out, point->time_ns, sizes[counter],
                  counter == COUNTER_RSS ? point->peak_bytes : 0);
    }
    if (!out->values.count)
        return false;

    // Viewers draw a counter up to its last value, or else for ever.
    const struct process_row *row = &memory->profile->recording->processes.items[process];
    u64 to_ns = selection_end_ns(&memory->profile->selection);
    struct counter_value last = vector_last(&out->values);
    bool has_ended = row->has_ended && row->end_ns < to_ns;
    u64 end_ns = max_u64(min_u64(row->end_ns, to_ns), last.time_ns + NS_PER_US);
    if (last.value > 0)
        vector_push(&out->values, (struct counter_value){ end_ns, has_ended ? 0 : last.value });
    return true;
}
