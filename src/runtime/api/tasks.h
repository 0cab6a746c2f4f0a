// A runtime's tasks: what its event loops run, and what each of them awaits.
//
// The process need not stand still. What is read of it may then be of different moments, so a
// runtime gives a chain of awaits only once it has seen it hold together.
#pragma once

#include "base/buffer.h"
#include "runtime/api/runtime.h"

struct task_source {
    struct memory *memory; // Each read must be of the present.
    struct memory *cached; // The same, where what was read during this look will do.
    u32 inner_pid;         // The pid as the process itself sees it.
    // The ELF file whose code is at an address, or NULL.
    struct elf_file *(*file_at)(void *context, u64 address);
    void *context;
    bool wants_scopes;
};

enum task_state {
    TASK_SUSPENDED,
    TASK_NOT_STARTED,
    TASK_RUNNING,    // Its frames are on its thread's stack. Here it has only the first.
    TASK_UNREADABLE, // It has no frames.
};

// What the program says of a task, as ranges of the list's `events` and `labels`.
struct task_annotations {
    u32 first_around, around_count; // The zones around its loop.
    u32 first_event, zone_count;    // Its own, from the outermost...
    u32 maker_count;                // ...and then those in which it was made.
    u32 labels_offset, labels_size;
    bool has_own_labels; // Also if they hide all others.
};

struct task {
    u64 address;
    u64 pthread_id; // Of the thread that runs its loop, as the next is.
    u32 inner_tid;
    u32 state; // enum task_state
    // A coroutine in native code has no frame, and hides what it awaits.
    u32 first_frame, frame_count;

    // Tasks form a forest. One that several await is the child of the first.
    u32 parent;        // One more than its index, or 0.
    u32 parent_frames; // How many of the parent's frames lead to it.
    u32 depth;
    bool parent_is_busy; // It is in a group of the parent, which awaits something else.
    bool awaits_child;
    struct task_annotations scope;
};

// All zeros is an empty one.
struct task_list {
    vector(struct task) list;
    vector(struct managed_frame) frames; // Each task's are outermost first.
    u32_vector order;                    // Indexes: each task, and then its descendants.
    u64_vector events;                   // Addresses of `struct strand_event`.
    struct buffer labels;                // Key, NUL, value, NUL...
    bool loop_is_running;
    const char *problem; // Why some or all tasks are missing, or NULL. A constant.
};

static inline void task_list_free(struct task_list *tasks)
{
    vector_free(&tasks->list);
    vector_free(&tasks->frames);
    vector_free(&tasks->order);
    vector_free(&tasks->events);
    buffer_free(&tasks->labels);
}

struct task_ops {
    // Replaces the contents of `out`.
    void (*look)(struct runtime *runtime, const struct task_source *source, struct task_list *out);
    // Replaces the contents of `out`; it stays empty if the name cannot be read.
    void (*name)(struct runtime *runtime, const struct task_source *source, u64 task,
                 struct buffer *out);
    // Of the code in the library at that path.
    enum task_role (*native_role)(const char *path);
};
