#include "analysis/heap/replay.h"

#include <math.h>

#include "analysis/heap/events.h"
#include "base/scope.h"

bool heap_scope_has_process(const struct heap_scope *scope, const struct recording *recording,
                            process_id process)
{
    return !scope->pid || recording->processes.items[process].pid == scope->pid;
}

static bool is_in_scope(const struct heap_replay *replay, process_id process)
{
    return heap_scope_has_process(&replay->scope, replay->recording, process);
}

static void begin(struct heap_replay *replay, struct heap_block *block, u64 time_ns)
{
    if (block->counts && replay->observer.on_begin)
        replay->observer.on_begin(replay->observer.context, block, time_ns);
}

static void end(struct heap_replay *replay, struct heap_block *block, u64 time_ns)
{
    if (block->counts && replay->observer.on_end)
        replay->observer.on_end(replay->observer.context, block, time_ns);
}

// NULL if the event is not to count. Two of an agent's files can overlap by a hair.
static struct process_heap *heap_of(struct heap_replay *replay, process_id process,
                                    const struct heap_event *event)
{
    struct process_heap *heap = &replay->heaps.items[process];
    return is_in_scope(replay, process) && event->file >= heap->file ? heap : NULL;
}

static void release_all(struct heap_replay *replay, struct process_heap *heap, u64 time_ns)
{
    for (struct map_entry entry = { 0 }; map_next(&heap->blocks, &entry);)
        end(replay, entry.value, time_ns);
    map_free(&heap->blocks);
}

static void allocate(struct heap_replay *replay, const struct heap_event *event)
{
    struct sample sample = event->block;
    struct process_heap *heap =
        heap_of(replay, replay->recording->threads.items[sample.thread].process, event);
    if (!heap || map_find(&heap->blocks, &sample.block))
        return;
    if (map_find(&heap->early_frees, &sample.block)) {
        map_remove(&heap->early_frees, &sample.block);
        return;
    }
    u64 known_ns = min_u64(sample.block_age_ns, sample.time_ns);
    sample.time_ns -= known_ns;
    sample.block_age_ns -= known_ns;
    struct heap_block *block = map_insert(&heap->blocks, &sample.block, NULL);
    block->sample = sample;
    block->counts = !replay->scope.has_from ||
                    (!sample.block_age_ns && sample.time_ns >= replay->scope.from_ns);
    begin(replay, block, event->time_ns);
}

static void free_block(struct heap_replay *replay, struct process_heap *heap, u64 id, u64 time_ns)
{
    struct heap_block *block = map_find(&heap->blocks, &id);
    if (!block) {
        map_insert(&heap->early_frees, &id, NULL);
        return;
    }
    end(replay, block, time_ns);
    map_remove(&heap->blocks, &id);
}

// Its chance of having been chosen stays what it was.
static void shrink(struct heap_replay *replay, struct heap_block *block, u64 size, u64 time_ns)
{
    if (!block || size >= block->sample.block_size)
        return;
    end(replay, block, time_ns);
    struct sample *sample = &block->sample;
    double share = (double)size / (double)sample->block_size;
    sample->weight = max_u64((u64)round((double)sample->weight * share), 1);
    sample->block_size = size;
    heap_block_weigh(sample, HEAP_LIVE);
    begin(replay, block, time_ns);
}

void heap_replay_list(const struct heap_replay *replay, process_id process, sample_vector *out)
{
    for (struct map_entry entry = { 0 }; map_next(&replay->heaps.items[process].blocks, &entry);) {
        const struct heap_block *block = entry.value;
        if (block->counts)
            vector_push(out, block->sample);
    }
}

// An agent sees processes come and go for good, and none of them is its command.
static bool keeps_exit(const struct heap_replay *replay, process_id process)
{
    return is_in_scope(replay, process) &&
           (replay->scope.pid || !replay->recording->processes.items[process].identity);
}

static void note_what_is_left(struct heap_replay *replay, process_id process)
{
    if (!replay->heaps.items[process].is_shutting_down && keeps_exit(replay, process))
        heap_replay_list(replay, process, &replay->left_at_exit);
}

static void apply_change(struct heap_replay *replay, const struct heap_event *event)
{
    const struct heap_change *change = &event->change;
    struct process_heap *heap = heap_of(replay, change->process, event);
    if (!heap)
        return;
    if (change->op == HEAP_FREE || (change->op == HEAP_SHRINK && !change->value)) {
        free_block(replay, heap, change->block, event->time_ns);
    } else if (change->op == HEAP_SHRINK) {
        shrink(replay, map_find(&heap->blocks, &change->block), change->value, event->time_ns);
    } else if (change->op == HEAP_SHUTDOWN) {
        note_what_is_left(replay, change->process);
        heap->is_shutting_down = true;
    }
}

// It says itself what its processes hold.
static void begin_file(struct heap_replay *replay, const struct heap_event *event)
{
    const struct recording_file *file = &replay->recording->files.items[event->file];
    for (struct map_entry entry = { 0 }; map_next(&file->process_ids, &entry);) {
        struct process_heap *heap = &replay->heaps.items[*(process_id *)entry.value];
        release_all(replay, heap, event->time_ns);
        map_free(&heap->early_frees);
        heap->file = event->file;
    }
}

static void end_process(struct heap_replay *replay, const struct heap_event *event)
{
    process_id process = event->change.process;
    if (event->kind == HEAP_EVENT_EXIT) {
        note_what_is_left(replay, process);
        replay->command_has_exited |=
            keeps_exit(replay, process) &&
            replay->recording->processes.items[process].pid == replay->command_pid;
    }
    release_all(replay, &replay->heaps.items[process], event->time_ns);
}

static void catch_up_with_processes(struct heap_replay *replay)
{
    const struct recording *recording = replay->recording;
    while (replay->heaps.count < recording->processes.count)
        vector_push(&replay->heaps, (struct process_heap){ .blocks = map_of(u64, struct heap_block),
                                                           .early_frees = map_of(u64, bool) });
    u64 first_ns = UINT64_MAX;
    for (process_id id = 1; id < recording->processes.count; id++) {
        const struct process_row *process = &recording->processes.items[id];
        if (process->pid && is_in_scope(replay, id) && process->start_ns < first_ns) {
            first_ns = process->start_ns;
            replay->command_pid = process->pid;
        }
    }
}

void heap_replay_advance(struct heap_replay *replay)
{
    static void (*const apply[])(struct heap_replay *, const struct heap_event *) = {
        [HEAP_EVENT_FILE] = begin_file,  [HEAP_EVENT_CHANGE] = apply_change,
        [HEAP_EVENT_BLOCK] = allocate,   [HEAP_EVENT_EXEC] = end_process,
        [HEAP_EVENT_EXIT] = end_process,
    };
    if (!replay->recording->heap_types[HEAP_LIVE])
        return;
    catch_up_with_processes(replay);
    scoped(heap_events_close) struct heap_events events;
    heap_events_open(&events, replay->recording);
    u64 to_ns = replay->scope.to_ns ?: UINT64_MAX;
    for (struct heap_event event; heap_events_next(&events, &event) && event.time_ns < to_ns;)
        apply[event.kind](replay, &event);
    replay->is_damaged |= events.changes.undecodable_chunks || events.blocks.undecodable_chunks;
}

void heap_replay_init(struct heap_replay *replay, const struct recording *recording,
                      struct heap_scope scope, struct heap_observer observer)
{
    *replay = (struct heap_replay){ .recording = recording, .scope = scope, .observer = observer };
    for (size_t i = 0; i < recording->files.count; i++)
        replay->is_damaged |= recording->files.items[i].damaged_chunks > 0;
}

void heap_replay_free(struct heap_replay *replay)
{
    for (size_t i = 0; i < replay->heaps.count; i++) {
        map_free(&replay->heaps.items[i].blocks);
        map_free(&replay->heaps.items[i].early_frees);
    }
    vector_free(&replay->heaps);
    vector_free(&replay->left_at_exit);
}
