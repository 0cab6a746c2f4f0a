// The steps that find a thread's states, one in each interpreter that it is in, and the GIL's
// holder. They go by the thread's id, since the interpreter's own notion of the current state is
// empty while the GIL is released.
#pragma once

#include "runtime/python/walk/frames.h"

// From 3.13 the numbers start again when Python is finalized and initialized anew, and with each
// subinterpreter. The `python` command does neither to the interpreter that runs its program.
walk_inline bool python_versions_are_unique(struct python_walk *walk, struct walk_port *port,
                                            const struct python_layout *layout)
{
    if (!layout->interpreter_main)
        return layout->code_version;
    return !walk->next_interpreter &&
           port_read_word(port, walk->interpreter + layout->interpreter_main, &walk->word) &&
           walk->word;
}

walk_inline void python_step_interpreter(struct python_walk *walk, struct walk_port *port,
                                         const struct python_config *process)
{
    const struct python_layout *layout = &process->layout;
    walk->state = walk->frame = 0;
    if (!walk->next_interpreter) {
        walk->phase = walk->common.outcome.gil ? PYTHON_PHASE_DONE : PYTHON_PHASE_GIL;
        return;
    }
    u64 others = walk->interpreter;
    walk->interpreter = walk->next_interpreter;
    if (!port_read_word(port, walk->interpreter + layout->interpreter_next,
                        &walk->next_interpreter))
        walk->next_interpreter = 0;
    if (walk->thread.in_runtime) {
        walk->reader.trusts_versions = python_versions_are_unique(walk, port, layout);
        walk->epoch = others | walk->next_interpreter ? 0 : python_epoch(walk, port, process);
        walk->state = walk->thread.hint;
        walk->state_is_hint = true;
        walk->phase = PYTHON_PHASE_STATE;
    }
}

// Freed memory keeps its contents, so a hint counts only while the list still leads to it. The
// states of 2.7 have no link backwards, and free() overwrites their interpreter.
walk_inline bool python_state_is_linked(struct python_walk *walk, struct walk_port *port,
                                        const struct python_layout *layout)
{
    u64 previous = field_u64(&walk->copy, layout->state_previous);
    u64 link =
        previous ? previous + layout->state_next : walk->interpreter + layout->interpreter_threads;
    return field_u64(&walk->copy, layout->state_interpreter) == walk->interpreter &&
           (!layout->state_next ||
            (port_read_word(port, link, &walk->word) && walk->word == walk->state));
}

// How the state in `walk->copy` is known to be this thread's.
walk_inline enum managed_found python_state_match(const struct python_walk *walk,
                                                  const struct python_layout *layout)
{
    const struct managed_thread *thread = &walk->thread;
    bool same_id = (thread->thread_pointer == field_u64(&walk->copy, layout->state_pthread_id));
    // Up to 3.12 a subinterpreter lends its creator's state to any thread. A thread's stack ends at
    // its thread pointer, except that the main thread's is above all else.
    u64 cframe = field_u64(&walk->copy, layout->state_cframe);
    if (walk->next_interpreter && layout->state_cframe && thread->stack_pointer) {
        u64 stack_size = thread->thread_pointer - thread->stack_pointer;
        if (cframe < thread->stack_pointer || cframe - thread->stack_pointer >= stack_size)
            return FOUND_NONE;
        return same_id ? FOUND_BY_THREAD_POINTER : FOUND_BY_STACK;
    }
    if (same_id)
        return thread->thread_pointer ? FOUND_BY_THREAD_POINTER : FOUND_NONE;
    if (!thread->thread_pointer && layout->state_tid &&
        field_u64(&walk->copy, layout->state_tid) == thread->tid)
        return FOUND_BY_TID;
    return FOUND_NONE;
}

// Makes ready to walk the state in `walk->copy`. False if it has no frames.
walk_inline bool python_state_enter(struct python_walk *walk, struct walk_port *port,
                                    const struct python_layout *layout)
{
    walk->cframe = layout->state_cframe ? field_u64(&walk->copy, layout->state_cframe) : 0;
    walk->base_frame =
        layout->state_base_frame ? field_u64(&walk->copy, layout->state_base_frame) : 0;
    walk->tracing = field_u32(&walk->copy, layout->state_tracing);
    walk->in_entry = false;
    if (layout->chain != PYTHON_CHAIN_CFRAMES) {
        u64 frame = field_u64(&walk->copy, layout->state_frame);
        walk->frame = frame == walk->base_frame ? 0 : frame;
        return walk->frame;
    }
    // The root cframe is the one that has none before it.
    if (!python_cframe_read(port, layout, walk->cframe, &walk->outer) || !walk->outer.previous)
        return false;
    walk->frame = walk->cframe; // Only says that there is something to walk.
    return true;
}

walk_inline enum python_phase python_first_phase(const struct python_layout *layout)
{
    return layout->chain == PYTHON_CHAIN_CFRAMES ? PYTHON_PHASE_ENTRY : PYTHON_PHASE_FRAME;
}

// A state without frames does not end the search: one that was made for a new thread has its
// parent's id until that thread runs.
walk_inline void python_step_state(struct python_walk *walk, struct walk_port *port,
                                   const struct python_layout *layout)
{
    bool readable = walk->state && port_read(port, walk->state, &walk->copy, layout->state_size);
    enum managed_found found = readable ? python_state_match(walk, layout) : FOUND_NONE;
    if (found && (!walk->state_is_hint || python_state_is_linked(walk, port, layout))) {
        walk->common.outcome.found = found;
        if (python_state_enter(walk, port, layout)) {
            walk->common.hint = walk->state;
            walk->phase = walk->common.outcome.gil ? python_first_phase(layout) : PYTHON_PHASE_GIL;
            return;
        }
    }

    if (walk->state_is_hint) {
        walk->state_is_hint = false;
        if (!port_read(port, walk->interpreter + layout->interpreter_threads, &walk->state, 8))
            walk->state = 0;
    } else {
        walk->state = readable ? field_u64(&walk->copy, layout->state_next) : 0;
    }
    if (!walk->state)
        walk->phase = PYTHON_PHASE_INTERPRETER;
}

walk_inline enum gil_state python_gil_state(struct python_walk *walk, struct walk_port *port,
                                            const struct python_config *process)
{
    const struct python_layout *layout = &process->layout;
    u64 slot = layout->interpreter_gil ? walk->interpreter + layout->interpreter_gil
                                       : process->holder_address;
    if (!slot)
        return GIL_UNKNOWN;
    if (!port_read(port, slot, &walk->word, 8))
        return GIL_UNREADABLE;
    u64 holder = walk->word;
    if (layout->interpreter_gil) {
        if (!walk->word)
            return GIL_NOT_INITIALISED;
        if (!port_read(port, walk->word, &walk->copy, 32))
            return GIL_UNREADABLE;
        if (layout->free_threaded && !walk->copy.halves[0])
            return GIL_DISABLED;
        s32 locked = (s32)field_u32(&walk->copy, layout->gil_locked);
        holder = locked > 0 ? field_u64(&walk->copy, layout->gil_holder) : 0;
    }
    if (!holder)
        return GIL_NOBODY;
    if (holder == walk->state)
        return GIL_THIS_THREAD;
    if (!port_read(port, holder + layout->state_pthread_id, &walk->word, 8))
        return GIL_UNREADABLE;
    // A thread that runs in one state may find another with its id, which is then a lent one.
    return walk->thread.thread_pointer == walk->word && !walk->state ? GIL_THIS_THREAD
                                                                     : GIL_OTHER_THREAD;
}

// For the first interpreter in which the thread has frames, or else for the main one.
walk_inline void python_step_gil(struct python_walk *walk, struct walk_port *port,
                                 const struct python_config *process)
{
    walk->common.outcome.gil = python_gil_state(walk, port, process);
    walk->phase = walk->frame ? python_first_phase(&process->layout) : PYTHON_PHASE_DONE;
}

// Takes one of the steps that come before a state's first frame.
walk_shared int python_find_frames(struct python_walk *walk, struct walk_port *port,
                                   const struct python_config *process)
{
    if (!walk || !port || !process)
        return 0;
    if (walk->phase == PYTHON_PHASE_INTERPRETER)
        python_step_interpreter(walk, port, process);
    else if (walk->phase == PYTHON_PHASE_STATE)
        python_step_state(walk, port, &process->layout);
    else if (walk->phase == PYTHON_PHASE_GIL)
        python_step_gil(walk, port, process);
    else
        python_step_entry(walk, port, &process->layout);
    return 0;
}
