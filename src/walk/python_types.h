// What the walk of Python frames is given and what it yields. Shared with the kernel.
#pragma once

#include "walk/types.h"

// All that the walk needs to know of one process. At most 256 bytes, with no padding.
struct python_process {
    u64 runtime_address; // 0 if the process runs no Python that we know.
    // A thread with no native frame in this range has no Python frame.
    u64 text_start, text_end;
};

enum python_frame_kind {
    PYTHON_FRAME_CODE,   // `address` is a code object.
    PYTHON_FRAME_MARKER, // The frames before it belong to one entry into the interpreter.
};

struct python_frame {
    u64 address;
    u64 fingerprint; // Tells a code object from another that later has its address.
    s32 position;    // In the bytecode.
    u32 kind;        // enum python_frame_kind
};
_Static_assert(sizeof(struct python_frame) == 24, "shared with the kernel");

enum python_end { PYTHON_END_ROOT, PYTHON_END_TOO_DEEP, PYTHON_END_UNREADABLE };

enum python_gil {
    PYTHON_GIL_UNKNOWN,
    PYTHON_GIL_THIS_THREAD,
    PYTHON_GIL_OTHER_THREAD,
    PYTHON_GIL_NOBODY,
    PYTHON_GIL_NOT_INITIALISED,
    PYTHON_GIL_UNREADABLE,
    PYTHON_GIL_DISABLED,
};

// How the thread's state was found.
enum python_found { PYTHON_FOUND_NONE, PYTHON_FOUND_BY_PTHREAD_ID, PYTHON_FOUND_BY_TID };

struct python_outcome {
    u8 end;   // enum python_end
    u8 gil;   // enum python_gil
    u8 found; // enum python_found
    u8 reserved;
};

// The thread to walk.
struct python_thread {
    u64 thread_pointer; // Its pthread id.
    u64 known_state;    // What the walk of its last sample left here, or 0. Only a hint.
    u32 tid;            // In its own PID namespace.
    u32 in_interpreter; // 0 if its native stack is whole and has no frame in the text range.
};

// A range of the target's memory that is needed to name a code object.
struct python_span {
    u64 address;
    u64 size;
};

enum { PYTHON_CODE_SPANS = 4, PYTHON_SPAN_MAX_SIZE = 16384 };
