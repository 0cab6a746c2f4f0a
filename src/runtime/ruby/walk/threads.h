// The steps that find a thread's execution context, which is that of the fiber that it runs.
//
// They look for its pthread id in the VM's lists. With a hint that takes no more reads than the way
// to the thread-local ruby_current_ec, and it needs no symbol for that, nor any register.
#pragma once

#include "runtime/ruby/walk/memo.h"

enum { RUBY_NATIVE_THREAD_SIZE = 32, RUBY_THREAD_KILLED = 3 };

// What has the pthread id and the tid of the thread in `walk->copy`. NULL for one that shares
// kernel threads with others, and is on none now.
walk_inline const union struct_copy *
ruby_native_read(struct ruby_walk *walk, struct walk_port *port, const struct ruby_layout *layout)
{
    if (!layout->thread_native)
        return &walk->copy;
    u64 native = field_u64(&walk->copy, layout->thread_native);
    return native && port_read(port, native, &walk->native, RUBY_NATIVE_THREAD_SIZE) ? &walk->native
                                                                                     : NULL;
}

// How that thread is known to be the wanted one. Its tid is stale after a fork.
walk_inline enum managed_found ruby_thread_match(const struct managed_thread *thread,
                                                 const struct ruby_layout *layout,
                                                 const union struct_copy *native)
{
    if (!thread->thread_pointer)
        return layout->native_tid && field_u32(native, layout->native_tid) == thread->tid
                   ? FOUND_BY_TID
                   : FOUND_NONE;
    u64 pthread_id = field_u64(native, layout->native_pthread_id);
    return thread->thread_pointer == pthread_id ? FOUND_BY_THREAD_POINTER : FOUND_NONE;
}

walk_inline void ruby_thread_try(struct ruby_walk *walk, const struct ruby_layout *layout,
                                 u64 address, const union struct_copy *native)
{
    walk->base.outcome.found = ruby_thread_match(&walk->thread, layout, native);
    if (!walk->base.outcome.found)
        return;
    walk->base.hint = address;
    walk->ractor = layout->thread_ractor ? field_u64(&walk->copy, layout->thread_ractor) : walk->vm;
    walk->context = field_u64(&walk->copy, layout->thread_context);
    walk->phase = RUBY_PHASE_NAME;
}

// Freed memory keeps its contents, and a pthread serves one Ruby thread after another. So a hint
// counts only while its ring still leads to it. The threads that a fork has left behind keep
// theirs.
walk_inline void ruby_step_hint(struct ruby_walk *walk, struct walk_port *port,
                                const struct ruby_layout *layout)
{
    u64 hint = walk->thread.hint;
    walk->phase = RUBY_PHASE_RACTOR;
    if (!hint || !port_read(port, hint, &walk->copy, layout->thread_size))
        return;
    const union struct_copy *native = ruby_native_read(walk, port, layout);
    if (!native)
        return;
    bool is_of_this_process =
        layout->native_tid ? field_u32(native, layout->native_tid) == walk->thread.tid
                           : (walk->copy.bytes[layout->thread_status] & 3) != RUBY_THREAD_KILLED;
    if (is_of_this_process && ruby_read_word(walk, port, walk->copy.words[1]) == hint)
        ruby_thread_try(walk, layout, hint, native);
}

// Before 3.0 the VM itself has the one ring of threads.
walk_inline void ruby_step_ractor(struct ruby_walk *walk, struct walk_port *port,
                                  const struct ruby_layout *layout)
{
    u64 link = walk->ractor_link;
    if (layout->vm_ractors) {
        link = walk->ractor_link = ruby_read_word(walk, port, link);
        walk->ring_head = link - layout->ractor_link + layout->ractor_threads;
        if (link == walk->vm + layout->vm_ractors)
            link = 0;
    } else {
        walk->ractor_link = 0;
        walk->ring_head = walk->vm + layout->vm_threads;
    }
    walk->phase = link ? RUBY_PHASE_THREAD : RUBY_PHASE_DONE;
    walk->ring_link = link ? ruby_read_word(walk, port, walk->ring_head) : 0;
}

// Returns the thread that it has read into `walk->copy`, or 0.
walk_inline u64 ruby_next_thread(struct ruby_walk *walk, struct walk_port *port,
                                 const struct ruby_layout *layout)
{
    u64 address = walk->ring_link;
    if (address == walk->ring_head || !port_read(port, address, &walk->copy, layout->thread_size)) {
        walk->phase = RUBY_PHASE_RACTOR;
        return 0;
    }
    walk->ring_link = walk->copy.words[0];
    return address;
}

walk_inline void ruby_step_thread(struct ruby_walk *walk, struct walk_port *port,
                                  const struct ruby_layout *layout)
{
    u64 address = ruby_next_thread(walk, port, layout);
    const union struct_copy *native = address ? ruby_native_read(walk, port, layout) : NULL;
    if (native)
        ruby_thread_try(walk, layout, address, native);
}

walk_inline void ruby_step_name(struct ruby_walk *walk, struct walk_port *port,
                                const struct ruby_layout *layout)
{
    u64 name = ruby_read_word(walk, port, walk->base.hint + layout->thread_name);
    walk->phase = RUBY_PHASE_CONTEXT;
    if (ruby_object_read(port, name, &walk->copy) != RUBY_STRING)
        return;
    walk->name = ruby_string_text(layout, name, &walk->copy);
    if (walk->name.size > MANAGED_NAME_LIMIT)
        walk->name.size = MANAGED_NAME_LIMIT;
    walk->phase = RUBY_PHASE_NAME_TEXT;
}

walk_inline enum managed_step ruby_step_name_text(struct ruby_walk *walk, struct walk_port *port,
                                                  struct managed_frame *out)
{
    u64 *words = walk->copy.words;
    u8 size = walk->name.size < MANAGED_NAME_PIECE ? (u8)walk->name.size : MANAGED_NAME_PIECE;
    words[0] = words[1] = 0;
    if (!size || !port_read(port, walk->name.address, &walk->copy, size)) {
        walk->phase = RUBY_PHASE_CONTEXT;
        return STEP_AGAIN;
    }
    walk->name.address += size;
    walk->name.size -= size;
    *out = (struct managed_frame){ words[0], words[1], .kind = MANAGED_THREAD_NAME };
    return STEP_FRAME;
}

// The collector runs in the thread that has its ractor's lock, and with several ractors the VM's.
walk_inline bool ruby_thread_collects(struct ruby_walk *walk, struct walk_port *port,
                                      const struct ruby_layout *layout)
{
    if (!walk->is_collecting ||
        ruby_read_word(walk, port, walk->ractor + layout->gvl_owner) != walk->base.hint)
        return false;
    // Another ractor may have ended its collection since the flag was read, and left the lock free.
    return !layout->vm_ractors ||
           (u32)ruby_read_word(walk, port, walk->vm + layout->vm_ractor_count) == 1 ||
           ruby_read_word(walk, port, walk->vm + layout->vm_lock_owner) == walk->ractor;
}

walk_inline enum managed_step ruby_step_context(struct ruby_walk *walk, struct walk_port *port,
                                                const struct ruby_config *config,
                                                struct managed_frame *out)
{
    const struct ruby_layout *layout = &config->layout;
    const union struct_copy *context = &walk->copy;
    if (!port_read(port, walk->context, &walk->copy, layout->context_size))
        return ruby_give_up(walk);
    u64 stack = walk->stack = field_u64(context, layout->context_stack);
    walk->frames_end = stack + 8 * field_u64(context, layout->context_stack_words);
    walk->first_frame = walk->frame = field_u64(context, layout->context_frame);
    if (!stack)
        walk->frames_end = walk->frame; // The thread is starting or ending.
    else if (walk->frame < stack || walk->frame > walk->frames_end)
        return ruby_give_up(walk);

    // A switch of fibers changes the context before the native stack. Of a thread's own stack Ruby
    // leaves a fifth out of the size.
    u64 size = field_u64(context, layout->context_native_size);
    u64 sp = walk->thread.stack_pointer;
    walk->native_top = field_u64(context, layout->context_native_top);
    walk->is_on_its_stack = !sp || walk->native_top - sp <= size + size / 4;

    walk->is_unsure = ruby_publishes_early(layout);
    ruby_heap_read(walk, port, &config->heap);
    walk->phase = RUBY_PHASE_FRAME;
    if (!ruby_thread_collects(walk, port, layout))
        return STEP_AGAIN;
    *out = (struct managed_frame){ .kind = MANAGED_COLLECTOR };
    return STEP_FRAME;
}
