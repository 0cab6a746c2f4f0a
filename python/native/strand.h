// A strand is a line of execution with zones and labels of its own: a thread, or a task, generator
// or greenlet that runs on one for a while. Most never open a zone, so a strand gets its task in
// the library only when it first needs one.
#pragma once

#include "native.h"

struct open_zone {
    const struct event *event;
    struct stackline_block block;
};

struct strand {
    PyObject ob_base; // Unused in a thread's own strand.
    struct strand_notice notice;
    struct strand *outer;  // While it runs. NULL in a thread's own.
    struct strand *parked; // One that ran inside it, and awaits what it does. A reference.
    struct stackline_task *task;
    struct open_zone *open;
    size_t depth, capacity;
    // What the library was last given, as keys and values that each end in NUL.
    char *labels;
    size_t labels_size;
    uint64_t published_at;
    bool is_kept;  // In the attribute of its asyncio task.
    bool is_loose; // It was entered in the middle of a step, whose end will not be seen.
};

// The innermost on this thread, which is the thread's own unless another has been entered. NULL
// without memory.
struct strand *strand_running(void);

// NULL with an exception.
struct strand *strand_new(void);
bool strand_check(PyObject *object);

// It must not be running. `packed` is bytes. False with an exception, but it runs all the same.
bool strand_enter(struct strand *strand, PyObject *packed);

// Leaves it and all inside it, if it runs on this thread.
void strand_leave(struct strand *strand);

// The strand whose labels are in force in this one.
const struct strand *strand_labels_holder(const struct strand *strand);

// Gives the running strand these labels, and returns those that it had. NULL with an exception.
PyObject *strand_swap_labels(PyObject *packed);

static inline void strand_touch(struct strand *strand)
{
    strand->notice.changed_at = STRAND_CHANGING;
}

// notice.c: see stackline/strand_layout.h. Both are for a task's strand while it runs.

// At its very first step. `maker` is NULL unless another task made it.
void notice_begin(struct strand *strand, PyObject *task, const struct strand *maker);

// At the end of each step. False if a recorder would learn nothing from it.
bool notice_publish(struct strand *strand);
