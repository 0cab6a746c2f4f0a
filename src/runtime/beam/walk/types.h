// What the steps through BEAM's frames are given, and what they yield. Shared with the kernel.
//
// A scheduler thread has two stacks. Generated code runs on that of the current Erlang process,
// which lies in the process's heap. To call C it switches to the thread's own, at one fixed place.
#pragma once

#include "walk/jit_step.h"

// The `flags` of a frame.
enum beam_frame {
    // `id` is the module's header plus 8 for each function before this one. The cookie ends in that
    // number, and `position` counts from the function's start.
    BEAM_FUNCTION,
    BEAM_NATIVE,    // A NIF or a BIF: the atoms of its module and its name, and its arity.
    BEAM_FRAGMENT,  // Code that the instructions of all modules share.
    BEAM_SCHEDULER, // The loop that runs one process after another.
};

enum {
    BEAM_CONFIG_ADDRESSES = 4,
    BEAM_DIRTY_CALL_LIMIT = 8,
    BEAM_INDEX_BITS = 20,
    BEAM_CODE_INDEXES = 3,
    BEAM_SHARED_CODE_REACH = 32 << 10, // From any place in it to any other.
};

// The same in all versions.
enum {
    BEAM_HEADER_LINES = 72,
    BEAM_HEADER_MD5_BEFORE_FUNCTIONS = 16,
    BEAM_SCHEDULER_BYTES = 256, // As much of a scheduler's data as is read.
    BEAM_SCHEDULER_REGISTERS = 0,
    BEAM_SCHEDULER_THREAD = 32,
    BEAM_NIF_AFTER_PROCESS = 40, // In the scheduler's data. It is set only while a NIF runs.
    BEAM_ATOM_TAG = 0x0b,
    BEAM_ATOM_TAG_BITS = 6,
};

// One for each code index, of which one is active.
struct beam_ranges {
    u64 modules; // Sorted pairs of start and end.
    u64 count, allocated, middle;
};

// For each function and one more, there follows a pointer into one array of code addresses.
struct beam_line_table {
    u64 files;
    u32 location_bytes, padding;
    u64 locations; // One for each of those addresses.
};

struct beam_process_layout {
    u16 stack_top, heap_start, heap_end;
    u16 instruction, current_function;
};

struct beam_config {
    u64 ranges, active_index;
    u64 scheduler_return; // Where the scheduler's loop would return to.
    u64 dirty_start;      // The loop of the dirty schedulers, which is in C.

    u64 loop_start, loop_size; // The scheduler's loop, which is generated.
    u64 normal_exit;           // The outermost return address of a process.
    u64 trace_returns[2];      // The word after these is no return address, though it looks so.
    u64 native_returns[2];     // From the calls of NIFs, and of BIFs that stand for a function.

    // Return addresses, from `dirty_start`. The odd ones are from the VM's work for a process.
    u32 dirty_returns[BEAM_DIRTY_CALL_LIMIT];
    u32 scheduler_height, dirty_height; // Of the frame pointer in those two frames.
    u32 loop_frame_size;
    u32 scheduler_key; // Of pthreads.
    u16 is_musl;
    u16 current_process;  // In the scheduler's data.
    u16 header_functions; // In a module's header.
    struct beam_process_layout process;
};
_Static_assert(sizeof(struct beam_config) <= RUNTIME_CONFIG_WORDS * sizeof(u64), "fits");

walk_inline bool beam_is_atom(u64 term)
{
    return (term & ((1 << BEAM_ATOM_TAG_BITS) - 1)) == BEAM_ATOM_TAG;
}
