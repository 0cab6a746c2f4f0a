#include "runtime/python/walk/loop.h"

#include "runtime/python/walk/step.h"
#include "target/memory/walk_port.h"
#include "walk/native_frame.h"

// Each thread state of the process may take a step.
enum { STEP_LIMIT = 1 << 16, ENTRY_LIMIT = 2 * FRAME_LIMIT };

void python_walker_run(struct python_stack *out, struct memory *memory,
                       const struct python_process *process, const struct python_thread *thread)
{
    struct walk_port port = { memory };
    struct python_walk walk = { 0 };
    python_walk_begin(&walk, &port, process, thread);

    out->frames.count = 0;
    if (out->places)
        out->places->count = 0;
    enum python_step step = PYTHON_STEP_AGAIN;
    for (u32 steps = 0, codes = 0; steps < STEP_LIMIT && step != PYTHON_STEP_DONE; steps++) {
        struct python_frame frame;
        u64 place = walk.frame;
        step = python_walk_step(&walk, &port, process, &frame);
        if (step != PYTHON_STEP_FRAME)
            continue;
        codes += frame.kind == PYTHON_FRAME_CODE;
        if (codes > FRAME_LIMIT || out->frames.count >= ENTRY_LIMIT)
            break;
        vector_push(&out->frames, frame);
        if (out->places)
            vector_push(out->places, place);
    }
    out->outcome = walk.outcome;
    if (step != PYTHON_STEP_DONE)
        out->outcome.end = PYTHON_END_TOO_DEEP;
    out->known_state = walk.known_state;
}
