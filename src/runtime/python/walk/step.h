// The walk of one thread's Python frames, innermost first, as a machine that takes one step for
// each interpreter, thread state and frame.
//
// The thread must stand still, but it may stand anywhere, halfway through pushing a frame too. So
// nothing that is read is believed unless it fits the rest.
#pragma once

#include "runtime/python/walk/frames.h"
#include "runtime/python/walk/threads.h"

walk_inline void python_walk_begin(struct python_walk *walk, struct walk_port *port,
                                   const struct python_process *process,
                                   const struct python_thread *thread)
{
    walk->outcome = (struct python_outcome){ 0 };
    walk->thread = *thread;
    walk->known_state = thread->known_state;
    walk->interpreter = walk->state = walk->frame = 0;
    walk->innermost = true;
    walk->code_type = process->code_type_address;
    for (int i = 0; i < PYTHON_KNOWN_CODES; i++)
        walk->codes[i].address = 0;
    for (int i = 0; i < 8; i++)
        walk->reader.files[i].address = 0;

    walk->phase = PYTHON_PHASE_DONE;
    if (!process->runtime_address)
        return;
    if (!port_read(port, process->interpreters_address, &walk->next_interpreter, 8))
        walk->outcome =
            (struct python_outcome){ .end = PYTHON_END_UNREADABLE, .gil = PYTHON_GIL_UNREADABLE };
    else if (!walk->next_interpreter)
        walk->outcome.gil = PYTHON_GIL_NOT_INITIALISED;
    else
        walk->phase = PYTHON_PHASE_INTERPRETER;
}

// Fills `out` if it returns PYTHON_STEP_FRAME. The caller bounds the number of steps.
walk_inline enum python_step python_walk_step(struct python_walk *walk, struct walk_port *port,
                                              const struct python_process *process,
                                              struct python_frame *out)
{
    const struct python_layout *layout = &process->layout;
    switch (walk->phase) {
    case PYTHON_PHASE_FRAME:
        return python_step_frame(walk, port, layout, out);
    case PYTHON_PHASE_MARKER:
        return python_step_marker(walk, layout, out);
    case PYTHON_PHASE_ENTRY:
        python_step_entry(walk, port, layout);
        return PYTHON_STEP_AGAIN;
    case PYTHON_PHASE_INTERPRETER:
        python_step_interpreter(walk, port, layout);
        return PYTHON_STEP_AGAIN;
    case PYTHON_PHASE_STATE:
        python_step_state(walk, port, layout);
        return PYTHON_STEP_AGAIN;
    case PYTHON_PHASE_GIL:
        python_step_gil(walk, port, process);
        return PYTHON_STEP_AGAIN;
    default:
        return PYTHON_STEP_DONE;
    }
}
