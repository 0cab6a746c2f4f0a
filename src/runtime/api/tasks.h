// A runtime's tasks: what its event loops or its scheduler run, and what each of them waits for.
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
    // If not 0, a look may read only about that many, and another share in each round.
    u32 most_tasks, round;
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
    bool has_own_labels;          // Also if they hide all others.
    u32 first_piece, piece_count; // Or its labels are among `label_pieces`.
};

struct task {
    u64 address;
    const char *noun; // A constant like "Goroutine". NULL for a task that is a chain of awaits.
    u32 others;       // How many more it stands for, which this look has passed over.
    // Of the thread that runs its loop; the main one where any may run it. Either may be 0.
    u64 pthread_id;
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
    vector(struct managed_frame) frames;       // Each task's are outermost first.
    u32_vector order;                          // Indexes: each task, and then its descendants.
    u64_vector events;                         // Addresses of `struct strand_event`.
    struct buffer labels;                      // Key, NUL, value, NUL...
    vector(struct managed_frame) label_pieces; // As a walk yields them.
    bool frames_are_native; // Their `id` is then an address inside an instruction.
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
    vector_free(&tasks->label_pieces);
}

static inline void task_list_clear(struct task_list *tasks)
{
    tasks->list.count = tasks->frames.count = tasks->order.count = 0;
    tasks->events.count = tasks->labels.count = tasks->label_pieces.count = 0;
    tasks->frames_are_native = tasks->loop_is_running = false;
    tasks->problem = NULL;
}

struct task_ops {
    // `out` is empty.
    void (*look)(struct runtime *runtime, const struct task_source *source, struct task_list *out);
    // Replaces the contents of `out`; it stays empty if the name cannot be read.
    void (*name)(struct runtime *runtime, const struct task_source *source, const struct task *task,
                 struct buffer *out);
    // Optional. Of the code in the library at that path.
    enum task_role (*native_role)(const char *path);
};
