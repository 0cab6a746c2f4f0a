// Turns the queue's frames into stacks, and writes its samples.
#include <string.h>

#include "collect/stack/symbolizer.h"

enum { FEW_FRAMES = 6, CALLERS_LIMIT = 3 << 15 };

// Where a thread's last sample that was looked up frame by frame is among the frames of the batch.
struct recent_sample {
    size_t first, end;
};

// Generated code may be replaced.
static bool depends_on_time(const struct pending_frame *frame)
{
    return frame->kind == PENDING_GENERATED || frame->kind == PENDING_COMPILED;
}

static bool is_same_frame(const struct pending_frame *a, const struct pending_frame *b)
{
    return !depends_on_time(a) && memcmp(a, b, sizeof(*a)) == 0;
}

// 0 if a name among them depends on the time.
static u64 hash_frames(const struct pending_frame *frames, size_t count)
{
    u64 hash = count;
    for (const struct pending_frame *frame = frames; frame < frames + count; frame++) {
        if (depends_on_time(frame))
            return 0;
        u64 owner = frame->kind == PENDING_FILE
                        ? frame->module->serial << 1 | frame->is_sample_address
                        : frame->named;
        hash = hash_word(hash_word(hash, frame->address), owner << 8 | frame->kind);
    }
    return hash;
}

// Much of a stack is usually that of the thread's last sample, and needs no look-up.
static stack_id add_frames(struct symbolizer *symbolizer, const struct pending_sample *pending,
                           struct recent_sample own, struct recent_sample *last)
{
    const struct pending_frame *frames = symbolizer->batch.frames.items;
    stack_id *stacks = symbolizer->stacks.items;
    stack_id stack = 0;
    size_t at = own.end;
    for (size_t shared = last->end; at > own.first && shared > last->first &&
                                    is_same_frame(&frames[at - 1], &frames[shared - 1]);)
        stack = stacks[--at] = stacks[--shared];

    // Each look-up of a frame misses the processor's caches, so all callers are tried at once.
    u64 hash = at - own.first > FEW_FRAMES
                   ? hash_frames(&frames[own.first + 1], own.end - own.first - 1)
                   : 0;
    const stack_id *callers = hash ? map_find(&symbolizer->callers, &hash) : NULL;
    if (callers)
        return symbolizer_add_frame(symbolizer, *callers, pending, &frames[own.first]);

    while (at-- > own.first)
        stack = stacks[at] = symbolizer_add_frame(symbolizer, stack, pending, &frames[at]);
    if (symbolizer->callers.count >= CALLERS_LIMIT)
        map_free(&symbolizer->callers);
    if (hash)
        *(stack_id *)map_insert(&symbolizer->callers, &hash, NULL) = stacks[own.first + 1];
    if (own.end > own.first)
        *last = own;
    return stack;
}

// A wait's stack is taken at its end. For a daemon thread that is when its process exits, after the
// runtime has freed its frames. But the stack cannot have changed since the wait was seen open.
static void keep_stack_of_wait(struct symbolizer *symbolizer, struct pending_sample *pending)
{
    struct sample *sample = &pending->sample;
    if (sample->state == STATE_ON_CPU || sample->suspended_tasks)
        return;
    if (sample->is_provisional) {
        if (sample->end == END_ROOT && !pending->repeats_stack)
            *(struct sample *)map_insert(&symbolizer->open_waits, &sample->thread, NULL) = *sample;
        return;
    }
    const struct sample *seen = map_find(&symbolizer->open_waits, &sample->thread);
    if (pending->repeats_stack)
        seen = &pending[-1].sample;
    if (seen && sample->end != END_ROOT &&
        (pending->repeats_stack || seen->time_ns == sample->time_ns)) {
        sample->stack = seen->stack;
        sample->end = seen->end;
        sample->task = seen->task;
        sample->managed = seen->managed;
        sample->state_match = seen->state_match;
        sample->pthread_match = seen->pthread_match;
    }
    map_remove(&symbolizer->open_waits, &sample->thread);
}

void symbolizer_run(struct symbolizer *symbolizer)
{
    enum { RECENT_THREADS = 256 };

    struct pending_queue batch = symbolizer->queue;
    symbolizer->queue = symbolizer->batch;
    symbolizer->batch = batch;

    struct recent_sample recent[RECENT_THREADS] = { 0 };
    struct recent_sample own = { 0 };
    struct module *innermost = NULL;
    vector_reserve(&symbolizer->stacks, batch.frames.count);
    for (size_t i = 0; i < batch.samples.count; i++) {
        struct pending_sample *pending = &batch.samples.items[i];
        struct recent_sample *last = &recent[pending->sample.thread % RECENT_THREADS];
        own = (struct recent_sample){ own.end, own.end + pending->frame_count };
        pending->sample.stack = pending->repeats_stack ? pending[-1].sample.stack
                                                       : add_frames(symbolizer, pending, own, last);
        keep_stack_of_wait(symbolizer, pending);
        writer_sample(symbolizer->writer, &pending->sample);
        symbolizer->written++;
        if (pending->frame_count)
            innermost = batch.frames.items[own.first].module;
        if (pending->sample.state == STATE_ON_CPU)
            code_keeper_count(&symbolizer->code, symbolizer->writer, symbolizer->lock,
                              pending->sample.elf_addr ? innermost : NULL,
                              pending->sample.elf_addr);
    }
    symbolizer->batch.samples.count = symbolizer->batch.frames.count = symbolizer->written = 0;
    symbolizer->batch.event_samples_end = 0;
}
