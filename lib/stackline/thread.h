// What the library keeps for a thread: its ring, its open blocks, its task and its labels.
//
// The open blocks are the thread's own copies, so it never follows a pointer into the program's
// memory, however the program's begins and ends are mismatched. The ring always has room for the
// end of every block in it: what is dropped is whole blocks.
#pragma once

#include "stackline/library.h"
#include "stackline/ring.h"

struct zone_labels {
    uint32_t size;
    char text[STACKLINE_MAX_LABEL_BYTES]; // Key, NUL, value, NUL...
};

// All zeros for a block that only the recorder has, so that the fast path need not write it.
struct zone_frame {
    bool is_unrecorded;
    uint8_t backends; // Those that saw it begin.
    uint64_t state[ZONE_BACKENDS];
};

struct zone_thread {
    struct zone_ring ring;
    uint32_t depth;
    uint32_t plain_from;   // The blocks from this depth on can end on the fast path.
    uint32_t fast_session; // The gate with which blocks can begin there...
    int32_t credit;        // ...and how many.

    struct stackline_task *task;
    bool labels_are_unsent, recorder_has_labels;
    uint64_t tokens[ZONE_MAX_OPEN];
    struct zone_labels labels;
    struct zone_frame frames[ZONE_MAX_OPEN];
};

// Never NULL: until a thread has a state of its own, this is one that fails every fast path.
extern ZONE_HIDDEN ZONE_THREAD_LOCAL struct zone_thread *zone_self;

void zone_threads_start(void);
void zone_threads_finish(void);
void zone_thread_forked(void);

// The caller's state, brought into the current session. NULL without memory.
struct zone_thread *zone_thread_get(void);

// Opens a block, anew or with the token that it had before. Returns the token, or 0 if it is too
// deep.
uint64_t zone_thread_push(struct zone_thread *thread, struct stackline_event *event,
                          uint64_t token);

// Closes the blocks above that depth.
void zone_thread_unwind(struct zone_thread *thread, uint32_t depth, enum zone_edge edge);

// False unless there is a recorder and room. `event` is the one that the record names, or NULL.
bool zone_thread_record(struct zone_thread *thread, struct stackline_event *event,
                        struct ring_record record);

void zone_thread_send_labels(struct zone_thread *thread);

static inline struct stackline_event *zone_token_event(uint64_t token)
{
    return zone_event_by_id((uint32_t)(token & ZONE_CODE_MASK));
}

// Of task.c: the thread's tasks lose their blocks above that depth, or are all left.
void zone_tasks_cut(struct zone_thread *thread, uint32_t depth);
void zone_tasks_leave_all(struct zone_thread *thread);
