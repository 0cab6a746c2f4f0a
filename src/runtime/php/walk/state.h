// The state of a walk of PHP's frames.
#pragma once

#include "runtime/php/walk/functions.h"

enum php_phase {
    PHP_PHASE_THREAD,
    PHP_PHASE_GLOBALS,
    PHP_PHASE_FRAME,
    PHP_PHASE_SEEK_DELEGATORS,
    PHP_PHASE_DELEGATOR,
    PHP_PHASE_DONE,
};

enum { PHP_DELEGATOR_BATCH = 128 };

// What is to be yielded before the next frame, in this order.
struct php_markers {
    u64 body;
    u32 entry; // enum managed_kind, or 0.
    u32 spares;
};

// What a frame's function and op come to.
struct php_call {
    u64 hash;
    u64 handler; // Of a built-in function.
    s32 position;
    u16 flags; // enum php_frame_flag
    u16 is_destructor;
};

struct php_walk {
    struct managed_walk base;
    struct managed_thread thread;
    u32 phase; // enum php_phase
    u32 tried_keys;

    u64 record; // The thread's, in a thread-safe build.
    u64 globals, frame;
    u64 epoch; // Of the memo.
    struct php_markers markers;
    bool is_innermost;
    bool has_open_entry; // Frames have been yielded since the last entry.
    bool lacks_resumer;  // The last frame was a generator's.
    bool is_past_fiber;  // The frames from here on are on other native stacks.

    // Generators in `yield from` are linked from the outermost inwards, so they are taken in
    // batches from the end. `delegate` is the last one that was yielded, or 0.
    u64 outermost, generator, delegate;
    u32 delegator_count, batch_end;
    u64 delegators[PHP_DELEGATOR_BATCH];

    u64 op, function, info, word;
    struct php_call call;
    struct php_reader reader;
};

// 0 if it cannot be read.
walk_inline u64 php_read_word(struct php_walk *walk, struct walk_port *port, u64 address)
{
    return port_read(port, address, &walk->word, 8) ? walk->word : 0;
}

walk_inline enum managed_step php_give_up(struct php_walk *walk)
{
    walk->base.outcome.end = MANAGED_END_UNREADABLE;
    walk->phase = PHP_PHASE_DONE;
    return STEP_DONE;
}
