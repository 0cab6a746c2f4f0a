// A sample as a source hands it to the collector. Everything in it is borrowed.
#pragma once

#include "recording/model.h"
#include "runtime/managed_stack.h"
#include "target/memory/memory.h"
#include "walk/native_frame.h"

struct wait_details; // In bpf/shared.h.

struct raw_sample {
    u64 time_ns;                     // When the stack was taken.
    const struct wait_details *wait; // NULL for a tick on the CPU. Either of its parts may weigh 0.
    bool wait_is_open; // Its last part has not ended, and all of it will be delivered again.
    const struct sample_type *type; // NULL for time. Any other is neither a tick nor a wait.
    u64 weight;                     // In the type's unit. For a tick, 0 is one period.
    u64 block, block_size;          // Of an allocation, as in a struct sample.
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
    const struct stepped_frame *steps; // In the same order.
    size_t step_count;
    enum native_status native_status;
    const struct native_walk *resume;
    bool from_frame_pointers;  // The frames are a chain that nothing has checked.
    bool lacks_red_zone;       // `memory` begins at the stack pointer.
    bool lacks_native;         // The thread was not paused, so there are only its managed frames.
    bool mappings_are_checked; // By the source, for this very sample.

    // If the source walked with tables of its own: the time of the mappings that they reflect.
    u64 tables_as_of_ns;
    bool tables_were_torn;

    bool lacks_managed; // The source cannot have them, so the native frames are all there is.
    struct managed_walks managed;

    // What was copied out of the target at the moment of the sample. NULL only with no frames.
    struct memory *memory;
    // The process as it is now, for what the copies lack. NULL stands for the live thread's memory.
    struct memory *present;
};

// `live` is room for the result.
static inline struct memory *raw_sample_present(const struct raw_sample *raw,
                                                struct live_memory *live)
{
    *live = live_memory_of(raw->tid);
    return raw->present ?: &live->memory;
}
