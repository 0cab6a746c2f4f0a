// The walk of the labels that runtime/pprof has given a thread's goroutine, with a step for each
// label and for each piece of its texts. A set of labels never changes once it is in use, but its
// memory is soon reused, so the texts go with every sample.
#pragma once

#include "runtime/go/walk/types.h"
#include "walk/port.h"

enum { GO_LABEL_LIMIT = 32, GO_TEXT_LIMIT = 256, GO_LEAST_STACK = 2048 };

// A bucket of a map[string]string has 8 tags, 8 keys, 8 values and a pointer to a further one.
enum {
    GO_BUCKET_SLOTS = 8,
    GO_BUCKET_KEYS = 8,
    GO_BUCKET_VALUES = 136,
    GO_BUCKET_OVERFLOW = 264,
    GO_BUCKET_SIZE = 272,
    GO_LEAST_TAG = 5, // Those below mark a slot that is empty, or whose entry has moved.
    GO_MAP_SAME_SIZE_GROWTH = 8,
    GO_MAP_MOST_BITS = 10,
};

struct go_string {
    u64 data, size;
};

struct go_map {
    u64 count;
    u8 flags, bits; // It has 2^bits buckets.
    u8 unused[6];
    u64 buckets;
    u64 old_buckets; // While it grows. One that is no longer written to may stay so for good.
};

struct go_walk {
    struct managed_walk common;
    u64 labels_left;

    struct go_string text, value; // What is left of the text in hand, and the value that follows.
    u16 flags;                    // Of its next piece.
    bool value_is_next;

    u64 next, run_left; // The next label of a slice; or a map's next bucket, and how many follow.
    u64 bucket, tags, slot;
    struct go_map map;
    u64 words[4];
};

walk_inline enum managed_step go_walk_fails(struct go_walk *walk)
{
    walk->common.outcome.end = MANAGED_END_UNREADABLE;
    walk->labels_left = 0;
    return STEP_DONE;
}

// The word at `offset` in an object, or 0.
walk_inline u64 go_field(struct go_walk *walk, struct walk_port *port, u64 object, u64 offset)
{
    return object && port_read(port, object + offset, walk->words, 8) ? walk->words[0] : 0;
}

// Without cgo there is no C library, from which to learn the thread pointer of a thread that is not
// stopped. Go has `g` in a register too, unless assembly has borrowed that. Such a thread keeps its
// `m` for good, and so that is the hint.
walk_inline u64 go_m_by_register(struct go_walk *walk, struct walk_port *port,
                                 const struct go_config *config,
                                 const struct managed_thread *thread)
{
    u64 g = thread->vm_register, m = go_field(walk, port, g, config->g_m);
    bool is_current = m && go_field(walk, port, m, config->m_curg) == g;
    return walk->common.hint = is_current ? m : thread->hint;
}

// A thread that is read a moment after its sample may have gone on to another goroutine, and left
// the stack of the sampled one as it was. So the `g` in the register counts, if the stack is its
// own. A `g` starts with the bounds of its stack, whose size is a power of two.
walk_inline u64 go_sampled_goroutine(struct go_walk *walk, struct walk_port *port,
                                     const struct go_config *config,
                                     const struct managed_thread *thread)
{
    u64 g = thread->vm_register;
    if (!g || !port_read(port, g, walk->words, 16))
        return 0;
    u64 low = walk->words[0], size = walk->words[1] - low;
    if (!low || low % GO_LEAST_STACK || size & (size - 1) || thread->stack_pointer - low >= size)
        return 0;
    u64 m = go_field(walk, port, g, config->g_m);
    return !m || go_field(walk, port, m, config->m_curg) == g ? g : 0;
}

// On the system stack and in a signal handler the current `g` is not the program's goroutine, so
// this goes through the thread's `m`, as Go's own profiler does.
walk_inline u64 go_find_labels(struct go_walk *walk, struct walk_port *port,
                               const struct go_config *config, const struct managed_thread *thread)
{
    u64 offset = config->tls_slot_address ? go_field(walk, port, config->tls_slot_address, 0)
                                          : (u64)config->tls_offset;
    u64 g = offset ? go_field(walk, port, thread->thread_pointer, offset) : 0;
    u64 m = offset && thread->thread_pointer ? go_field(walk, port, g, config->g_m)
                                             : go_m_by_register(walk, port, config, thread);
    g = go_sampled_goroutine(walk, port, config, thread) ?: go_field(walk, port, m, config->m_curg);
    return go_field(walk, port, g, config->g_labels);
}

// `labels` is what a `g` has in that field.
walk_inline void go_walk_labels(struct go_walk *walk, struct walk_port *port,
                                const struct go_config *config, u64 labels)
{
    if (!labels)
        return;
    if (!port_read(port, labels, walk->words, config->labels_are_a_map ? 8 : 16)) {
        go_walk_fails(walk);
        return;
    }
    u64 count = walk->words[1];
    walk->next = walk->words[0];
    if (config->labels_are_a_map) {
        if (!walk->next)
            return;
        if (!port_read(port, walk->next, &walk->map, sizeof(walk->map)) ||
            walk->map.bits > GO_MAP_MOST_BITS) {
            go_walk_fails(walk);
            return;
        }
        count = walk->map.count;
        walk->next = walk->map.buckets;
        walk->run_left = 1ULL << (walk->map.bits & 63);
    }
    walk->labels_left = count < GO_LABEL_LIMIT ? count : GO_LABEL_LIMIT;
}

walk_inline void go_walk_begin(struct go_walk *walk, struct walk_port *port,
                               const struct go_config *config, const struct managed_thread *thread)
{
    walk->common.outcome = (struct managed_outcome){ 0 };
    walk->common.hint = walk->labels_left = walk->text.size = walk->bucket = 0;
    walk->value_is_next = false;
    go_walk_labels(walk, port, config, go_find_labels(walk, port, config, thread));
}

walk_inline void go_begin_text(struct go_walk *walk, u16 flags)
{
    walk->flags = flags;
    if (walk->text.size > GO_TEXT_LIMIT) {
        walk->text.size = GO_TEXT_LIMIT;
        walk->flags |= MANAGED_LABEL_IS_CUT;
    }
}

walk_inline enum managed_step go_begin_label(struct go_walk *walk, struct walk_port *port, u64 key,
                                             u64 value)
{
    if (!port_read(port, key, &walk->text, sizeof(walk->text)) ||
        !port_read(port, value, &walk->value, sizeof(walk->value)))
        return go_walk_fails(walk);
    walk->labels_left--;
    walk->value_is_next = walk->text.size;
    go_begin_text(walk, MANAGED_LABEL_STARTS_NAME);
    return STEP_AGAIN;
}

walk_inline enum managed_step go_step_text(struct go_walk *walk, struct walk_port *port,
                                           struct managed_frame *out)
{
    u64 size = walk->text.size < MANAGED_NAME_PIECE ? walk->text.size : MANAGED_NAME_PIECE;
    walk->words[0] = walk->words[1] = 0;
    if (!port_read(port, walk->text.data, walk->words, (u32)size))
        return go_walk_fails(walk);
    *out = (struct managed_frame){ walk->words[0], walk->words[1], (s32)size, MANAGED_LABEL,
                                   walk->flags };
    walk->flags = 0;
    walk->text.data += size;
    walk->text.size -= size;
    return STEP_FRAME;
}

// Goes on to the next bucket: down a chain, along the array, and then through the old array.
walk_inline enum managed_step go_step_bucket(struct go_walk *walk, struct walk_port *port)
{
    walk->bucket = go_field(walk, port, walk->bucket, GO_BUCKET_OVERFLOW);
    if (!walk->bucket && !walk->run_left && walk->map.old_buckets) {
        bool has_doubled = !(walk->map.flags & GO_MAP_SAME_SIZE_GROWTH);
        walk->run_left = 1ULL << (walk->map.bits & 63) >> has_doubled;
        walk->next = walk->map.old_buckets;
        walk->map.old_buckets = 0;
    }
    if (!walk->bucket && walk->run_left) {
        walk->bucket = walk->next;
        walk->next += GO_BUCKET_SIZE;
        walk->run_left--;
    }
    // One that was never written to may lie in a page that is not there yet. The count shows
    // whether any label was missed.
    walk->tags = go_field(walk, port, walk->bucket, 0);
    walk->slot = 0;
    return walk->bucket ? STEP_AGAIN : go_walk_fails(walk);
}

walk_inline enum managed_step go_step_map(struct go_walk *walk, struct walk_port *port)
{
    if (!walk->bucket || walk->slot >= GO_BUCKET_SLOTS)
        return go_step_bucket(walk, port);
    u64 slot = walk->slot++;
    if ((u8)(walk->tags >> 8 * slot) < GO_LEAST_TAG)
        return STEP_AGAIN;
    u64 place = walk->bucket + slot * sizeof(struct go_string);
    return go_begin_label(walk, port, place + GO_BUCKET_KEYS, place + GO_BUCKET_VALUES);
}

walk_inline enum managed_step go_walk_step(struct go_walk *walk, struct walk_port *port,
                                           const struct go_config *config,
                                           struct managed_frame *out)
{
    if (!walk->text.size && walk->value_is_next) {
        walk->text = walk->value;
        walk->value_is_next = false;
        go_begin_text(walk, MANAGED_LABEL_STARTS_VALUE);
    }
    if (walk->text.size)
        return go_step_text(walk, port, out);
    if (!walk->labels_left)
        return STEP_DONE;
    if (config->labels_are_a_map)
        return go_step_map(walk, port);
    u64 label = walk->next;
    walk->next += 2 * sizeof(struct go_string);
    return go_begin_label(walk, port, label, label + sizeof(struct go_string));
}

// It yields no code.
walk_inline void go_code_spans(struct walk_port *port, const struct go_config *config,
                               const struct managed_frame *frame, struct code_spans *out)
{
}
