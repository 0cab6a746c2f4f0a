// What the walk of Python frames is given. Shared with the kernel.
#pragma once

#include "walk/managed.h"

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
    u32 interpreter_main;       // Of the state that runs the main program of the `python` command.
    u32 interpreter_code_count; // Of the code objects that were made, or from 3.14 freed.
    u8 chain;                   // enum python_chain
    u8 gil_holder, gil_locked;
    u8 free_threaded;
    u8 object_type, object_length, type_name, bytes_data;
    u8 string_length, string_ascii_data, string_data;
    u8 string_kind_shift;
    u8 has_byte_strings; // 2.7, whose names are laid out much as later ASCII strings are.
    u8 state_size;       // As far as the walk reads it, as for frames and code objects.
    u8 state_previous, state_next, state_interpreter, state_pthread_id, state_tid;
    u8 state_frame, state_cframe, state_base_frame, state_tracing;
    u8 cframe_frame;
    u8 frame_size, frame_previous, frame_code, frame_position, frame_owner, frame_copy;
    u8 frame_status, frame_running, position_shift;
    u8 code_size, code_name, code_file, code_lines, code_first_line, code_version;
    u8 code_first_traceable, code_copies, copies_items;
    u8 reserved[2];
};

// All that the walk needs to know of one process. It has no padding.
struct python_config {
    u64 runtime_address;
    u64 interpreters_address; // Of the head of their list.
    u64 holder_address;       // Up to 3.11, of the pointer to the state that holds the GIL.
    u64 code_type_address;
    u64 code_count_address; // In 3.12, where only a symbol table has it.
    struct python_layout layout;
};
_Static_assert(sizeof(struct python_config) == 104, "shared with the kernel");

enum { PYTHON_CONFIG_ADDRESSES = 5 };
