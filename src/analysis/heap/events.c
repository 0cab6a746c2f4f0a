#include "analysis/heap/events.h"

#include "base/scope.h"

enum { BATCH_ROWS = 1024 };
enum { BLOCKS, CHANGES };

static bool comes_first(const struct heap_event *a, const struct heap_event *b)
{
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns;
    return a->kind != b->kind ? a->kind < b->kind : a->number < b->number;
}

static void push(struct heap_events *events, struct heap_event event)
{
    event.number = events->count++;
    size_t at = events->queue.count;
    vector_push(&events->queue, event);
    struct heap_event *queue = events->queue.items;
    for (; at && comes_first(&event, &queue[(at - 1) / 2]); at = (at - 1) / 2)
        queue[at] = queue[(at - 1) / 2];
    queue[at] = event;
}

static struct heap_event pop(struct heap_events *events)
{
    struct heap_event *queue = events->queue.items, first = queue[0];
    size_t count = --events->queue.count, at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_first(&queue[child + 1], &queue[child]);
        if (!comes_first(&queue[child], &queue[count]))
            break;
        queue[at] = queue[child];
    }
    queue[at] = queue[count];
    return first;
}

// A row that is being tailed has no end yet, and a process can outlive the last file.
static bool ends(const struct recording *recording, const struct process_row *process)
{
    return process->has_ended || (process->end_ns && process->end_ns < recording->duration_ns);
}

// Nothing comes after the end of its process, which would hold it for good.
static bool read_event(struct heap_events *events, u32 source, struct heap_event *out)
{
    const struct recording *recording = events->recording;
    process_id id;
    if (source == BLOCKS) {
        if (!sample_reader_next(&events->blocks, &out->block))
            return false;
        out->time_ns = out->block.time_ns;
        out->kind = HEAP_EVENT_BLOCK;
        out->file = (u32)events->blocks.file;
        id = recording->threads.items[out->block.thread].process;
    } else {
        if (!heap_reader_next(&events->changes, &out->change))
            return false;
        out->time_ns = out->change.time_ns;
        out->kind = HEAP_EVENT_CHANGE;
        out->file = (u32)events->changes.file;
        id = out->change.process;
    }
    const struct process_row *process = &recording->processes.items[id];
    if (ends(recording, process))
        out->time_ns = min_u64(out->time_ns, process->end_ns);
    return true;
}

static void survey(struct heap_events *events, u32 source)
{
    u64_vector *earliest = &events->sources[source].earliest_ns;
    struct heap_event event;
    for (u64 row = 0; read_event(events, source, &event); row++) {
        if (row % BATCH_ROWS == 0)
            vector_push(earliest, UINT64_MAX);
        vector_last(earliest) = min_u64(vector_last(earliest), event.time_ns);
    }
    vector_push(earliest, UINT64_MAX);
    for (size_t i = earliest->count - 1; i--;)
        earliest->items[i] = min_u64(earliest->items[i], earliest->items[i + 1]);
}

static void rewind_readers(struct heap_events *events)
{
    const struct recording *recording = events->recording;
    sample_reader_free(&events->blocks);
    heap_reader_free(&events->changes);
    events->blocks =
        (struct sample_reader){ .recording = recording, .type = recording->heap_types[HEAP_LIVE] };
    events->changes = (struct heap_reader){ .recording = recording };
}

static void push_process_ends(struct heap_events *events)
{
    const struct recording *recording = events->recording;
    const struct process_row *processes = recording->processes.items;
    scoped(map_free) struct map starts = map_of(u64[2], process_id);
    for (process_id id = 1; id < recording->processes.count; id++)
        *(process_id *)map_insert(&starts, (u64[]){ processes[id].pid, processes[id].start_ns },
                                  NULL) = id;
    for (process_id id = 1; id < recording->processes.count; id++) {
        if (!ends(recording, &processes[id]))
            continue;
        const process_id *next =
            map_find(&starts, (u64[]){ processes[id].pid, processes[id].end_ns });
        push(events, (struct heap_event){
                         .time_ns = processes[id].end_ns,
                         .kind = next && *next != id ? HEAP_EVENT_EXEC : HEAP_EVENT_EXIT,
                         .change.process = id,
                     });
    }
}

void heap_events_open(struct heap_events *events, const struct recording *recording)
{
    *events = (struct heap_events){ .recording = recording };
    rewind_readers(events);
    survey(events, BLOCKS);
    survey(events, CHANGES);
    rewind_readers(events);
    push_process_ends(events);
    for (u32 file = 1; file < recording->files.count; file++)
        push(events, (struct heap_event){ .time_ns = recording->files.items[file].offset_ns,
                                          .kind = HEAP_EVENT_FILE,
                                          .file = file });
}

static u64 earliest_unread_ns(const struct heap_events *events, u32 source)
{
    return events->sources[source].earliest_ns.items[events->sources[source].next_batch];
}

bool heap_events_next(struct heap_events *events, struct heap_event *out)
{
    for (;;) {
        u32 source = earliest_unread_ns(events, BLOCKS) <= earliest_unread_ns(events, CHANGES)
                         ? BLOCKS
                         : CHANGES;
        u64 unread_ns = earliest_unread_ns(events, source);
        if (unread_ns == UINT64_MAX ||
            (events->queue.count && events->queue.items[0].time_ns < unread_ns))
            break;
        events->sources[source].next_batch++;
        for (u32 row = 0; row < BATCH_ROWS && read_event(events, source, out); row++)
            push(events, *out);
    }
    if (!events->queue.count)
        return false;
    *out = pop(events);
    return true;
}

void heap_events_close(struct heap_events *events)
{
    sample_reader_free(&events->blocks);
    heap_reader_free(&events->changes);
    vector_free(&events->sources[BLOCKS].earliest_ns);
    vector_free(&events->sources[CHANGES].earliest_ns);
    vector_free(&events->queue);
}
