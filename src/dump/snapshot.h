// What is read of a process before anything is named. Live processes and cores differ only in where
// the registers and the memory come from.
#pragma once

#include "collect/internal.h"
#include "dump/dump.h"
#include "runtime/python/walk/loop.h"
#include "target/memory/cached_memory.h"
#include "target/proc/system_call.h"

// One thread at one moment.
struct view {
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
    struct python_stack python;
    u64_vector places;
    vector(python_locals) locals; // For each of the Python frames, or for none.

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
    struct map states; // See python_list_states.
    vector(struct view) views;
};

// Adds a view that has only its ids, and returns it. That moves the others.
struct view *snapshot_add_view(struct snapshot *snapshot, u32 tid, u32 inner_tid);
void snapshot_find_states(struct snapshot *snapshot);

// Reads who owns the lock that each thread waits for. All of them should stand still meanwhile.
void snapshot_read_owners(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

// Drops all that was read of the thread, so that it can be read again.
void view_clear(struct view *view);
void view_set_registers(struct view *view, const struct thread_registers *registers);

// These read through the view's memory, which must show the thread standing still.
void view_walk_native(const struct snapshot *snapshot, struct view *view);
void view_walk_python(const struct snapshot *snapshot, struct view *view);
void view_read_details(const struct snapshot *snapshot, struct view *view); // Locals and the wait.
