#include "analysis/heap/held.h"

#include "base/scope.h"
#include "recording/heap_reader.h"

// A loss has the time at which the recorder noticed it.
#define NOTICE_DELAY_NS NS_PER_S

void heap_follower_init(struct heap_follower *follower, const struct recording *recording,
                        struct heap_scope scope, enum heap_measure measure)
{
    *follower = (struct heap_follower){ .measure = measure };
    heap_replay_init(&follower->replay, recording, scope,
                     measure == HEAP_PEAK ? heap_peak_observer(&follower->peak)
                                          : (struct heap_observer){ 0 });
}

void heap_follower_free(struct heap_follower *follower)
{
    heap_replay_free(&follower->replay);
    heap_peak_free(&follower->peak);
}

void heap_follower_restart(struct heap_follower *follower)
{
    struct heap_replay *replay = &follower->replay;
    for (size_t i = 0; i < replay->heaps.count; i++) {
        for (struct map_entry entry = { 0 }; map_next(&replay->heaps.items[i].blocks, &entry);)
            ((struct heap_block *)entry.value)->counts = false;
    }
    replay->left_at_exit.count = 0;
    heap_peak_free(&follower->peak);
    follower->peak = (struct heap_peak){ 0 };
}

static void count_losses(struct held_heap *held, const struct recording *recording,
                         const struct heap_scope *scope)
{
    u64 to_ns = scope->to_ns ? min_u64(scope->to_ns, TIME_MAX_NS) + NOTICE_DELAY_NS : UINT64_MAX;
    scoped(heap_reader_free) struct heap_reader in = { .recording = recording };
    for (struct heap_change change; heap_reader_next(&in, &change);) {
        if (change.time_ns < scope->from_ns || change.time_ns >= to_ns ||
            !heap_scope_has_process(scope, recording, change.process))
            continue;
        // An agent's file begins by repeating those that still leave a doubt.
        bool is_repeat = in.file && change.time_ns == recording->files.items[in.file].offset_ns &&
                         change.value <= held->lost_frees;
        if (change.op == HEAP_LOST_ALLOCATIONS) {
            held->lost_allocations = min_u64(held->lost_allocations + change.value, INT64_MAX);
        } else if (change.op == HEAP_LOST_FREES && !is_repeat) {
            held->lost_frees = min_u64(held->lost_frees + change.value, INT64_MAX);
            held->last_lost_free_ns = max_u64(held->last_lost_free_ns, change.time_ns);
        }
    }
}

static void list_live(struct held_heap *held, const struct heap_replay *replay)
{
    held->is_at_exit = replay->command_has_exited;
    for (size_t i = 0; held->is_at_exit && i < replay->left_at_exit.count; i++)
        vector_push(&held->blocks, replay->left_at_exit.items[i]);
    for (process_id id = 0; id < replay->heaps.count; id++) {
        if (!held->is_at_exit || !replay->heaps.items[id].is_shutting_down)
            heap_replay_list(replay, id, &held->blocks);
    }
    held->moment_ns = min_u64(replay->scope.to_ns ?: UINT64_MAX, replay->recording->duration_ns);
}

static int compare_blocks(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return compare_u64(a->time_ns, b->time_ns) ?: compare_u64(a->block, b->block);
}

static int compare_falling(const void *a, const void *b)
{
    return compare_u64(*(const u64 *)b, *(const u64 *)a);
}

static u64 doubtful_bytes(const struct held_heap *held)
{
    scoped(vector_release) u64_vector weights = { 0 };
    for (size_t i = 0; held->lost_frees && i < held->blocks.count; i++) {
        if (held->blocks.items[i].time_ns <= held->last_lost_free_ns)
            vector_push(&weights, held->blocks.items[i].weight);
    }
    vector_sort(&weights, compare_falling);
    u64 bytes = 0;
    for (size_t i = 0; i < min_u64(weights.count, held->lost_frees); i++)
        bytes += weights.items[i];
    return bytes;
}

void heap_follower_advance(struct heap_follower *follower, struct held_heap *held)
{
    struct heap_replay *replay = &follower->replay;
    count_losses(held, replay->recording, &replay->scope);
    if (!heap_measure_is_held(follower->measure))
        return;
    heap_replay_advance(replay);
    held->blocks.count = 0;
    if (follower->measure == HEAP_PEAK) {
        heap_peak_list(&follower->peak, replay, &held->blocks);
        held->moment_ns = follower->peak.time_ns;
    } else {
        list_live(held, replay);
    }
    vector_sort(&held->blocks, compare_blocks);
    held->doubtful_bytes = doubtful_bytes(held);
    held->is_damaged = replay->is_damaged;
}

void held_heap_find(struct held_heap *held, const struct recording *recording,
                    struct heap_scope scope, enum heap_measure measure)
{
    *held = (struct held_heap){ 0 };
    scoped(heap_follower_free) struct heap_follower follower;
    heap_follower_init(&follower, recording, scope, measure);
    heap_follower_advance(&follower, held);
}

void held_heap_free(struct held_heap *held)
{
    vector_free(&held->blocks);
}
