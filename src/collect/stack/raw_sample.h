// A sample as a source hands it to the collector. Everything in it is borrowed.
#pragma once

#include "recording/model.h"
#include "runtime/python/walk/types.h"
#include "target/memory/memory.h"
#include "walk/native_frame.h"

struct wait_details; // In bpf/shared.h.

struct raw_sample {
    u64 time_ns;                     // When the stack was taken.
    const struct wait_details *wait; // NULL for a tick on the CPU. Either of its parts may weigh 0.
    bool wait_is_open; // Its last part has not ended, and all of it will be delivered again.
    const struct sample_type *type; // NULL for time. Any other is neither a tick nor a wait.
    u64 weight;                     // In the type's unit. For a tick, 0 is one period.
    u64 tick_ns;                    // The period of its clock, if clock_period.h drew that; else 0.
    u32 pid, tid;
    u32 inner_pid, inner_tid; // 0 if the source does not know them, nor `uid`.
    u32 uid;
    u32 cpu;
    u64 thread_pointer; // 0 if unknown.
    const char *comm;   // NULL if unknown.
    bool is_kernel_thread;
    const char *mark; // If set, a frame of that name stands for a stack that is not known.

    // All frames are innermost first. All kernel addresses but the first are return addresses.
    const u64 *kernel;
    size_t kernel_count;
    size_t kernel_limit; // Where the kernel stopped walking, if that was not the one running here.

    // The frames that the source has walked already, and why it stopped. With NATIVE_MORE, the
    // collector goes on from `resume`, over `memory`. No user stack at all is NATIVE_ROOT.
    const struct native_frame *native;
    size_t native_count;
    enum native_status native_status;
    const struct native_walk *resume;
    bool from_frame_pointers;  // The frames are a chain that nothing has checked.
    bool lacks_red_zone;       // `memory` begins at the stack pointer.
    bool lacks_native;         // The thread was not paused, so there are only its Python frames.
    bool mappings_are_checked; // By the source, for this very sample.

    // If the source walked with tables of its own: the time of the mappings that they reflect.
    u64 tables_as_of_ns;
    bool tables_were_torn;

    bool lacks_python; // The source cannot have them, so the native frames are all there is.
    bool walked_python;
    const struct python_frame *python;
    size_t python_count;
    struct python_outcome python_outcome;

    // What was copied out of the target at the moment of the sample. Never NULL.
    struct memory *memory;
};
