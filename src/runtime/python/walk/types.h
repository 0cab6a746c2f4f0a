// What the walk of Python frames is given and what it yields. Shared with the kernel.
#pragma once

#include "walk/types.h"

// How a thread's frames are chained, and how they tell one entry into the interpreter from the
// next.
enum python_chain {
    PYTHON_CHAIN_OBJECTS, // Up to 3.10: frame objects, each with an entry of its own.
    PYTHON_CHAIN_CFRAMES, // 3.11 and 3.12: each entry has a cframe on the C stack.
    PYTHON_CHAIN_SHIMS,   // From 3.13: each entry puts a shim on the C stack and into the chain.
};

// Offsets into the interpreter's structs. What a version lacks is 0.
struct python_layout {
    u32 interpreter_next, interpreter_threads, interpreter_gil;
    u8 chain; // enum python_chain
    u8 gil_holder, gil_locked;
    u8 free_threaded;
    u8 object_type, object_length, type_name, bytes_data;
    u8 string_length, string_ascii_data, string_data;
    u8 string_kind_shift;
    u8 state_size; // As far as the walk reads it, as for frames and code objects.
    u8 state_previous, state_next, state_interpreter, state_pthread_id, state_tid;
    u8 state_frame, state_cframe, state_base_frame, state_tracing;
    u8 cframe_frame;
    u8 frame_size, frame_previous, frame_code, frame_position, frame_owner, frame_copy;
    u8 frame_status, frame_running, position_shift;
    u8 code_size, code_name, code_file, code_lines, code_first_line, code_version;
    u8 code_first_traceable, code_copies, copies_items;
    u8 reserved[3];
};

// All that the walk needs to know of one process. At most 256 bytes, with no padding.
struct python_process {
    u64 runtime_address; // 0 if the process runs no Python that we know.
    // A thread with no native frame in this range has no Python frame.
    u64 text_start, text_end;
    u64 interpreters_address; // Of the head of their list.
    u64 holder_address;       // Up to 3.11, of the pointer to the state that holds the GIL.
    u64 code_type_address;
    struct python_layout layout;
};
_Static_assert(sizeof(struct python_process) == 104, "shared with the kernel");

enum python_frame_kind {
    PYTHON_FRAME_CODE,   // `address` is a code object.
    PYTHON_FRAME_MARKER, // The frames before it belong to one entry into the interpreter.
};

// A marker's `address` is in the native frame of that entry. Before 3.10 it is 0, and in 3.10 only
// a state's first marker has one. With this as its `position`, the entry had not filled its cframe
// in yet, and the frames before it are leftovers.
enum { PYTHON_MARKER_VOID = -1 };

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
enum python_found {
    PYTHON_FOUND_NONE,
    PYTHON_FOUND_BY_PTHREAD_ID,
    PYTHON_FOUND_BY_TID,
    PYTHON_FOUND_BY_STACK,
};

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
    u64 stack_pointer;  // 0 if unknown.
    u32 tid;            // In its own PID namespace.
    u32 in_interpreter; // 0 if its native stack is whole and has no frame in the text range.
};

// A range of the target's memory that is needed to name a code object.
struct python_span {
    u64 address;
    u64 size;
};

enum { PYTHON_CODE_SPANS = 4, PYTHON_SPAN_MAX_SIZE = 16384 };
