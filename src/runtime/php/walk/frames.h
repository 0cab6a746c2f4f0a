// The steps that follow the chain of frames, as debug_backtrace() does.
#pragma once

#include "runtime/php/walk/memo.h"

// "__destru"
#define PHP_DESTRUCTOR_START 0x7572747365645f5fULL

// The innermost frame keeps its op in a register, and saves it only before what may call or throw.
walk_inline bool php_read_line(struct php_walk *walk, struct walk_port *port, s32 *out)
{
    const struct php_function *function = &walk->reader.function;
    if (walk->is_innermost && php_function_has_op(function, walk->thread.vm_register))
        walk->op = walk->thread.vm_register;
    *out = 0;
    return !php_function_has_op(function, walk->op) ||
           port_read(port, walk->op + PHP_OP_LINE, out, sizeof(*out));
}

// A generator that yields from an iterator does so without execute_ex().
walk_inline bool php_frame_has_entry(struct php_walk *walk, struct walk_port *port,
                                     const struct php_layout *layout)
{
    if (!(walk->info & PHP_CALL_TOP) || walk->is_past_fiber || walk->phase != PHP_PHASE_FRAME)
        return false;
    return !(walk->info & PHP_CALL_GENERATOR) ||
           !port_read_word(port, walk->base.frame_address + PHP_FRAME_GENERATOR, &walk->word) ||
           !(u8)php_read_word(walk, port, walk->word + layout->generator_values);
}

// Fills `walk->call`, unless there is no frame to yield.
walk_inline enum managed_step php_read_call(struct php_walk *walk, struct walk_port *port,
                                            const struct php_layout *layout)
{
    struct php_reader *reader = &walk->reader;
    const struct php_function *function = &reader->function;
    bool is_read = php_function_read(reader, port, layout, walk->function);
    bool is_internal = is_read && function->type == PHP_INTERNAL_FUNCTION;
    if (is_internal && !function->name) {
        walk->is_past_fiber |= !function->handler;
        return STEP_AGAIN;
    }

    struct php_call *call = &walk->call;
    *call = (struct php_call){ .handler = is_internal ? function->handler : 0 };
    call->hash = is_read ? php_function_hash(reader, port) : PHP_HASH_UNREADABLE;
    // An included file is freed just before its frame is left. A trampoline stands in for __call.
    if (call->hash == PHP_HASH_INVALID ||
        (is_read && !is_internal && function->flags & PHP_FUNCTION_TRAMPOLINE))
        return walk->is_innermost ? STEP_AGAIN : php_give_up(walk);
    call->is_destructor = call->hash && reader->text_start == PHP_DESTRUCTOR_START;
    if (call->hash && php_read_line(walk, port, &call->position)) {
        php_memo_keep(walk, port);
    } else {
        call->hash = is_read ? php_function_shape(function) : 0;
        call->position = is_internal ? 0 : (s32)walk->op;
        call->flags = PHP_FRAME_UNREAD;
    }
    return STEP_FRAME;
}

// Yields the frame at `frame_address`, whose function, op and info are in the walk.
walk_inline enum managed_step php_yield_frame(struct php_walk *walk, struct walk_port *port,
                                              const struct php_layout *layout,
                                              struct managed_frame *out)
{
    enum managed_step step =
        php_memo_find(walk, port) ? STEP_FRAME : php_read_call(walk, port, layout);
    if (step != STEP_FRAME)
        return step;

    const struct php_call *call = &walk->call;
    *out =
        (struct managed_frame){ walk->function, call->hash, call->position, .flags = call->flags };
    walk->has_open_entry = true;
    walk->lacks_resumer = walk->info & PHP_CALL_GENERATOR;
    if (call->handler) {
        walk->markers.body = walk->is_past_fiber ? 0 : call->handler;
    } else if (php_frame_has_entry(walk, port, layout)) {
        walk->markers.entry = walk->is_innermost ? MANAGED_EARLY_ENTRY : MANAGED_ENTRY;
        // A function's variables are destroyed when its frame is gone, but not its execute_ex().
        walk->markers.spares = call->is_destructor;
    }
    walk->is_innermost = false;
    return STEP_FRAME;
}

walk_inline enum managed_step php_end_chain(struct php_walk *walk, struct managed_frame *out)
{
    // A generator becomes the current frame a moment before it is linked to its caller.
    if (walk->lacks_resumer)
        return php_give_up(walk);
    walk->phase = PHP_PHASE_DONE;
    *out = (struct managed_frame){ .kind =
                                       walk->is_past_fiber ? MANAGED_RESUMERS : MANAGED_STACK_TOP };
    return walk->has_open_entry ? STEP_FRAME : STEP_DONE;
}

walk_inline void php_seek_delegators(struct php_walk *walk)
{
    walk->generator = walk->outermost;
    walk->delegator_count = 0;
    walk->phase = PHP_PHASE_SEEK_DELEGATORS;
}

walk_inline enum managed_step php_step_seek(struct php_walk *walk, struct walk_port *port,
                                            const struct php_layout *layout)
{
    // The one that runs has no delegate, and its frame has been yielded.
    u64 next = php_read_word(walk, port, walk->generator + layout->generator_parent);
    if (next && walk->generator != walk->delegate) {
        walk->delegators[walk->delegator_count++ % PHP_DELEGATOR_BATCH] = walk->generator;
        walk->generator = next;
        return STEP_AGAIN;
    }
    u32 count = walk->delegator_count;
    walk->batch_end = count > PHP_DELEGATOR_BATCH ? count - PHP_DELEGATOR_BATCH : 0;
    walk->phase = count ? PHP_PHASE_DELEGATOR : PHP_PHASE_FRAME;
    return STEP_AGAIN;
}

// The frame of the next generator that waits for a delegate, or 0 at the end of a batch.
walk_inline u64 php_next_delegator(struct php_walk *walk, struct walk_port *port,
                                   const struct php_layout *layout)
{
    if (walk->delegator_count == walk->batch_end) {
        walk->phase = PHP_PHASE_FRAME;
        if (walk->batch_end)
            php_seek_delegators(walk);
        return 0;
    }
    walk->delegate = walk->delegators[--walk->delegator_count % PHP_DELEGATOR_BATCH];
    return php_read_word(walk, port, walk->delegate + layout->generator_frame);
}

walk_inline enum managed_step php_step_frame(struct php_walk *walk, struct walk_port *port,
                                             const struct php_layout *layout,
                                             struct managed_frame *out)
{
    bool is_linked = walk->phase == PHP_PHASE_FRAME;
    u64 frame = is_linked ? walk->frame : php_next_delegator(walk, port, layout);
    if (!frame)
        return is_linked ? php_end_chain(walk, out) : STEP_AGAIN;
    walk->base.frame_address = frame;
    if (frame & 7 || !port_read_word(port, frame + PHP_FRAME_CALLER, &walk->word) ||
        !port_read_word(port, frame + PHP_FRAME_INFO, &walk->info) ||
        !port_read_word(port, frame + PHP_FRAME_FUNCTION, &walk->function) ||
        !port_read_word(port, frame + PHP_FRAME_OP, &walk->op) || walk->function & 7)
        return php_give_up(walk);
    if (is_linked)
        walk->frame = walk->word;
    if (walk->function)
        return php_yield_frame(walk, port, layout, out);

    walk->outermost = frame - layout->generator_placeholder;
    walk->delegate = 0;
    if (is_linked && php_read_word(walk, port, frame + PHP_FRAME_THIS) == walk->outermost)
        php_seek_delegators(walk);
    return STEP_AGAIN;
}
