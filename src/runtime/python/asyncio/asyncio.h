// The tasks of the event loops that run in a process, and what each of them awaits. From 3.11.
//
// The process need not stand still. What is read of it may then be of different moments, so a chain
// of awaits counts only once it has been seen to hold together.
#pragma once

#include "base/buffer.h"
#include "runtime/python/python.h"

// What has been learnt of one process.
struct asyncio;

struct asyncio *asyncio_new(void);
void asyncio_free(struct asyncio *asyncio);

struct asyncio_source {
    struct python *python;
    struct memory *memory; // Each read must be of the present.
    struct memory *cached; // The same, where what was read during this look will do.
    u32 inner_pid;         // The pid as the process itself sees it.
    // The ELF file whose code is at an address, or NULL.
    struct elf_file *(*file_at)(void *context, u64 address);
    void *context;
    bool wants_scopes;
};

enum asyncio_task_state {
    TASK_SUSPENDED,
    TASK_NOT_STARTED,
    TASK_RUNNING,    // Its frames are on its thread's stack. Here it has only the first.
    TASK_UNREADABLE, // It has no frames.
};

// What the stackline package says of a task, as ranges of the tasks' `events` and `labels`.
struct asyncio_scope {
    u32 first_around, around_count; // The zones around its loop.
    u32 first_event, zone_count;    // Its own, from the outermost...
    u32 maker_count;                // ...and then those in which it was made.
    u32 labels_offset, labels_size;
    bool has_own_labels; // Also if they hide all others.
};

struct asyncio_task {
    u64 address;
    u64 pthread_id; // Of the thread that runs its loop, as the next is.
    u32 inner_tid;
    u32 state; // enum asyncio_task_state
    // A coroutine that is not written in Python has no frame, and hides what it awaits.
    u32 first_frame, frame_count;

    // Tasks form a forest. One that several await is the child of the first.
    u32 parent;        // One more than its index, or 0.
    u32 parent_frames; // How many of the parent's frames lead to it.
    u32 depth;
    bool parent_is_busy; // It is in a TaskGroup of the parent, which awaits something else.
    bool awaits_child;
    struct asyncio_scope scope;
};

// All zeros is an empty one.
struct asyncio_tasks {
    vector(struct asyncio_task) list;
    vector(struct python_frame) frames; // Each task's are outermost first.
    u32_vector order;                   // Indexes: each task, and then its descendants.
    u64_vector events;                  // Addresses of `struct strand_event`.
    struct buffer labels;               // Key, NUL, value, NUL...
    bool loop_is_running;
    const char *problem; // Why some or all tasks are missing, or NULL. A constant.
};

// Replaces the contents of `out`.
void asyncio_look(struct asyncio *asyncio, const struct asyncio_source *source,
                  struct asyncio_tasks *out);
void asyncio_tasks_free(struct asyncio_tasks *tasks);

// Replaces the contents of `out`; it stays empty if the name cannot be read.
void asyncio_task_name(struct asyncio *asyncio, const struct asyncio_source *source, u64 task,
                       struct buffer *out);
