// The walk of one thread's PHP frames, innermost first.
//
// A user function's frame that is marked TOP ends one call of execute_ex(). Nothing leads from it
// to that call's native frame, so entries have no anchors, and are counted off.
#pragma once

#include "runtime/php/walk/frames.h"
#include "walk/thread_specific.h"
#include "walk/variable.h"

// PHP makes its key as it starts. It has at most that many resources for each thread.
enum { PHP_KEY_LIMIT = 32, PHP_RESOURCE_LIMIT = 4096 };

// A callback's execute_ex() may be cleaning up, and so may that of a destructor which it calls.
enum { PHP_INNERMOST_SPARES = 2 };

walk_inline void php_walk_begin(struct php_walk *walk, struct walk_port *port,
                                const struct php_config *config,
                                const struct managed_thread *thread)
{
    walk->base = (struct managed_walk){ .hint = thread->hint };
    walk->thread = *thread;
    walk->markers = (struct php_markers){ 0 };
    walk->tried_keys = 0;
    walk->record = 0;
    walk->is_innermost = true;
    walk->has_open_entry = walk->lacks_resumer = walk->is_past_fiber = false;
    php_reader_forget(&walk->reader);

    walk->globals = thread->in_runtime ? variable_address(port, config->globals, &walk->word) : 0;
    walk->phase = config->is_thread_safe ? PHP_PHASE_THREAD : PHP_PHASE_GLOBALS;
    if (!walk->globals)
        walk->phase = PHP_PHASE_DONE;
}

// A thread-safe build keeps each thread's record under a pthread key that has no symbol. The record
// is known by the pthread id in it, and the hint is its key plus 1.
walk_inline enum managed_step php_step_thread(struct php_walk *walk, struct walk_port *port,
                                              const struct php_config *config)
{
    u64 thread_pointer = walk->thread.thread_pointer;
    if (!thread_pointer)
        return php_give_up(walk);
    if (walk->tried_keys == PHP_KEY_LIMIT)
        return STEP_DONE;
    u32 key = (u32)((walk->thread.hint ?: 1) - 1 + walk->tried_keys++) % PHP_KEY_LIMIT;
    u64 record = thread_specific_value(port, thread_pointer, key, config->is_musl, &walk->word);
    const union struct_copy *copy = &walk->reader.room;
    if (!record || !port_read(port, record, &walk->reader.room, 24) ||
        copy->halves[2] - 1 >= PHP_RESOURCE_LIMIT || thread_pointer != copy->words[2])
        return STEP_AGAIN;
    u64 offset = php_read_word(walk, port, walk->globals);
    walk->base.hint = key + 1;
    walk->record = record;
    walk->globals = record + offset;
    walk->phase = offset ? PHP_PHASE_GLOBALS : PHP_PHASE_DONE;
    return STEP_AGAIN;
}

walk_inline enum managed_step php_step_globals(struct php_walk *walk, struct walk_port *port,
                                               const struct php_config *config)
{
    const struct php_layout *layout = &config->layout;
    union struct_copy *copy = &walk->reader.room;
    // Until PHP has started, nothing has touched their page.
    if (!port_read(port, walk->globals + layout->globals_bailout, copy, layout->globals_size))
        return STEP_DONE;
    u64 jump_buffer = copy->words[0];
    if (!config->is_thread_safe && jump_buffer &&
        !thread_may_have_on_stack(&walk->thread, jump_buffer))
        return STEP_DONE;
    walk->base.outcome.found = config->is_thread_safe ? FOUND_BY_THREAD_POINTER : FOUND_BY_STACK;
    walk->frame = field_u64(copy, layout->globals_frame);
    walk->epoch = php_epoch(walk, port, config);
    walk->markers.spares = PHP_INNERMOST_SPARES;
    walk->phase = PHP_PHASE_FRAME;
    return STEP_AGAIN;
}

// False if there is none.
walk_inline bool php_yield_marker(struct php_walk *walk, struct managed_frame *out)
{
    struct php_markers *markers = &walk->markers;
    if (markers->body) {
        *out = (struct managed_frame){ .id = markers->body, .kind = MANAGED_NATIVE_BODY };
        markers->body = 0;
    } else if (markers->entry) {
        *out = (struct managed_frame){ .kind = (u16)markers->entry };
        markers->entry = 0;
        walk->has_open_entry = false;
    } else if (markers->spares) {
        *out = (struct managed_frame){ .kind = MANAGED_SPARE_EVAL };
        markers->spares--;
    } else {
        return false;
    }
    return true;
}

walk_inline enum managed_step php_walk_step(struct php_walk *walk, struct walk_port *port,
                                            const struct php_config *config,
                                            struct managed_frame *out)
{
    if (php_yield_marker(walk, out))
        return STEP_FRAME;
    switch (walk->phase) {
    case PHP_PHASE_FRAME:
    case PHP_PHASE_DELEGATOR:
        return php_step_frame(walk, port, &config->layout, out);
    case PHP_PHASE_SEEK_DELEGATORS:
        return php_step_seek(walk, port, &config->layout);
    case PHP_PHASE_THREAD:
        return php_step_thread(walk, port, config);
    case PHP_PHASE_GLOBALS:
        return php_step_globals(walk, port, config);
    default:
        return STEP_DONE;
    }
}
