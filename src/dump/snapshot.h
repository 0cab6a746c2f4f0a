// What is read of a process before anything is named. Live processes and cores differ only in where
// the registers and the memory come from.
#pragma once

#include "collect/collector_snapshots.h"
#include "dump/dump.h"
#include "target/memory/cached_memory.h"
#include "target/proc/system_call.h"

// The variables of one managed frame, with the lines by which its row in the recording is known.
struct frame_locals {
    u32 first_line, line;
    local_variables variables;
};

// One thread at one moment.
struct thread_capture {
    u32 tid, inner_tid;
    char comm[16];
    const char *state;
    bool is_active;
    const char *problem; // Why it has no registers, if it has none.

    struct native_walk start; // No register is known if it could not be made to stand still.
    u64 thread_pointer;
    struct system_call call;
    struct cached_memory memory;

    struct buffer kernel; // As in /proc/TID/stack.
    struct native_stack native;
    struct managed_stack managed;
    u64_vector frame_addresses;
    vector(struct frame_locals) locals; // For each of the managed frames, or for none.

    struct lock_wait wait;
    u64 owner;     // A tid for OWNER_TID, and otherwise a pthread id. 0 for none.
    bool is_stale; // It has moved on, so what it held and waited for says nothing of the others.
};

struct snapshot {
    struct collector *collector;
    const struct dump_options *options;
    struct interner *texts;
    struct process *process;
    struct memory *memory;
    u32 live_tid; // A thread to read late things through; 0 for a core.
    u64 time_ns;
    struct map hints[PROCESS_RUNTIME_LIMIT]; // See managed_list_threads.
    vector(struct thread_capture) captures;
};

// Adds a capture that has only its ids, and returns it. That moves the others.
struct thread_capture *snapshot_add_capture(struct snapshot *snapshot, u32 tid, u32 inner_tid);
void snapshot_find_hints(struct snapshot *snapshot);

// Reads who owns the lock that each thread waits for. All of them should stand still meanwhile.
void snapshot_read_owners(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

// Drops all that was read of the thread, so that it can be read again.
void capture_clear(struct thread_capture *capture);
void capture_set_registers(struct thread_capture *capture, const struct thread_registers *registers,
                           u64 thread_pointer);

// That of the runtime which has a GIL. All zeros if there is none.
struct managed_outcome capture_gil_outcome(const struct snapshot *snapshot,
                                           const struct thread_capture *capture);

// What the collector takes it as.
struct raw_sample capture_sample(const struct snapshot *snapshot, struct thread_capture *capture);

// These read through the capture's memory, which must show the thread standing still.
void capture_walk_native(const struct snapshot *snapshot, struct thread_capture *capture);
void capture_walk_managed(const struct snapshot *snapshot, struct thread_capture *capture);
void capture_read_details(const struct snapshot *snapshot,
                          struct thread_capture *capture); // Locals and the wait.
