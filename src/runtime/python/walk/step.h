// The walk of one thread's Python frames, innermost first, as a machine that takes one step for
// each interpreter, thread state and frame. Nothing that is read is believed unless it fits the
// rest.
//
// A frame's id is its code object, and its position an offset in the bytecode. A marker ends each
// entry into the interpreter. Before 3.10 it has no anchor, and in 3.10 only a state's first marker
// has one.
#pragma once

#include "runtime/python/walk/frames.h"
#include "runtime/python/walk/threads.h"

walk_inline void python_walk_begin(struct python_walk *walk, struct walk_port *port,
                                   const struct python_config *process,
                                   const struct managed_thread *thread)
{
    walk->common.outcome = (struct managed_outcome){ 0 };
    walk->thread = *thread;
    walk->common.hint = thread->hint;
    walk->interpreter = walk->state = walk->frame = walk->epoch = 0;
    walk->reader.trusts_versions = false;
    walk->innermost = true;
    walk->in_entry = false;
    walk->code_type = process->code_type_address;
    for (int i = 0; i < PYTHON_KNOWN_CODES; i++)
        walk->codes[i].address = 0;
    for (int i = 0; i < 8; i++)
        walk->reader.files[i].address = 0;

    walk->phase = PYTHON_PHASE_DONE;
    if (!port_read(port, process->interpreters_address, &walk->next_interpreter, 8))
        walk->common.outcome =
            (struct managed_outcome){ .end = MANAGED_END_UNREADABLE, .gil = GIL_UNREADABLE };
    else if (!walk->next_interpreter)
        walk->common.outcome.gil = GIL_NOT_INITIALISED;
    else
        walk->phase = PYTHON_PHASE_INTERPRETER;
}

// Fills `out` if it returns STEP_FRAME. The caller bounds the number of steps.
walk_inline enum managed_step python_walk_step(struct python_walk *walk, struct walk_port *port,
                                               const struct python_config *process,
                                               struct managed_frame *out)
{
    const struct python_layout *layout = &process->layout;
    switch (walk->phase) {
    case PYTHON_PHASE_FRAME:
        return python_step_frame(walk, port, layout, out);
    case PYTHON_PHASE_MARKER:
        return python_step_marker(walk, port, layout, out);
    case PYTHON_PHASE_DONE:
        return STEP_DONE;
    default:
        python_find_frames(walk, port, process);
        return STEP_AGAIN;
    }
}
