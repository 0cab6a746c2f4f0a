// The state of a walk of Python frames. See runtime/python/walk/step.h.
#pragma once

#include "runtime/python/walk/code.h"

enum python_phase {
    PYTHON_PHASE_INTERPRETER,
    PYTHON_PHASE_STATE,
    PYTHON_PHASE_GIL,
    PYTHON_PHASE_ENTRY,
    PYTHON_PHASE_FRAME,
    PYTHON_PHASE_MARKER,
    PYTHON_PHASE_DONE,
};

// Values of a frame's `owner`. Those from PYTHON_OWNER_SHIM on run no code of the program.
enum { PYTHON_OWNER_GENERATOR = 1, PYTHON_OWNER_SHIM = 3, PYTHON_OWNER_LAST = 4 };

// What a frame needs of its code object. Offsets in the bytecode count bytes.
struct python_code {
    u64 address;
    u64 fingerprint;
    u64 copies; // The array of each thread's own bytecode, in a free-threaded build.
    u32 size;
    u32 first_traceable;
};

enum { PYTHON_KNOWN_CODES = 16 };

struct python_walk {
    struct managed_walk common; // Its hint is a thread state.
    u32 phase;                  // enum python_phase
    struct managed_thread thread;

    u64 interpreter, next_interpreter;
    u64 state;
    bool state_is_hint;
    bool tracing;
    bool innermost; // No marker has been yielded yet.
    bool in_entry;  // A frame has been passed since the last marker.
    u16 entry_kind; // enum managed_kind, of the next marker.

    u64 frame, base_frame;
    u64 cframe;
    struct python_cframe {
        u64 frame;
        u64 previous;
    } inner, outer; // The contents of `cframe`, and of the one before it.

    u64 code_type;
    u64 epoch; // See memo.h.
    u64 word;
    union struct_copy copy;
    struct python_code codes[PYTHON_KNOWN_CODES];
    struct python_code_reader reader;
};

// It is on the native stack, where words are nearly free.
walk_inline bool python_cframe_read(struct walk_port *port, const struct python_layout *layout,
                                    u64 address, struct python_cframe *out)
{
    return port_read_word(port, address + layout->cframe_frame, &out->frame) &&
           port_read_word(port, address + layout->cframe_frame + 8, &out->previous);
}
