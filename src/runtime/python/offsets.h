// The layout of CPython's structs in one version. Offsets that a version lacks are 0.
#pragma once

#include "base/types.h"
#include "runtime/python/walk/types.h"

// What 2.7 has for its `minor`, which puts it before every Python 3.
enum { PYTHON_2 = 0 };

struct python_row {
    u32 minor;
    // Up to 3.11 the GIL's holder lies deep in _PyRuntime, which some patch releases have grown. So
    // a version may have several rows, and the size tells which one applies.
    u32 runtime_size;
    u32 runtime_interpreters, runtime_holder;
    u32 interpreter_modules;
    u32 object_size; // A module's dict comes right after it.
    u32 type_size, type_flags, type_dict_offset, type_shared_keys;
    s32 managed_dict;
    u32 dict_keys, dict_mask, dict_values, values_items;
    u32 keys_size, keys_kind, keys_count, keys_indices;
    struct python_layout layout;

    // What it takes to show local variables, and to tell who waits for the GIL.
    struct python_inside {
        u16 frame_locals;
        u16 code_flags, code_arguments, code_keywords;
        u16 code_locals, code_cells, code_free, code_kinds;
        u16 type_base, tuple_items, list_items, dict_used, set_used, set_mask, set_table, set_key;
        u16 unicode_width; // In 2.7. It is an option of the build.
        u16 runtime_gil, gil_size;
    } inside;

    // From 3.11, what it takes to follow coroutines that are suspended.
    struct python_awaits {
        u16 generator_frame, generator_state;
        s8 created, suspended, delegating, executing; // Values of that state.
        u16 frame_top;                                // An index, and from 3.14 a pointer.
        u16 state_dict, state_loop;                   // Where a thread has its running loop.
        u16 type_dealloc, method_self, function_name, function_closure;
    } awaits;

    // From 3.13, where in _Py_DebugOffsets the interpreter has its own word on a field.
    struct python_published {
        u16 runtime_interpreters;
        u16 interpreter_next, interpreter_threads, interpreter_gil, interpreter_modules;
        u16 interpreter_code_count;
        u16 state_size, state_frame, state_base_frame, state_pthread_id, state_tid;
        u16 frame_previous, frame_position, frame_owner;
        u16 code_name, code_first_line, code_size;
        u16 object_type, string_ascii_data;
    } published;
};

extern const struct python_row python_rows[];
extern const size_t python_row_count;
