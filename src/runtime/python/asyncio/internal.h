// What the files behind runtime/python/asyncio/asyncio.h share.
#pragma once

#include "runtime/python/asyncio/asyncio.h"
#include "runtime/python/internal.h"
#include "runtime/python/objects.h"
#include "runtime/python/walk/state.h"
#include "target/memory/walk_port.h"

enum { ASYNCIO_MAX_TASKS = 1 << 16 };

// Where the C implementation keeps things. What a version lacks is 0.
struct asyncio_layout {
    u64 future_state, task_waiter, task_coroutine, task_name;
    u64 task_node, interpreter_tasks, state_tasks, state_loop;
};

struct asyncio {
    u64 modules_without_it; // A hash of what sys.modules looked like when it had no asyncio.
    const char *problem;
    u64 interpreter;
    u64 weak_set;      // Of references to tasks. 0 until asyncio has been found.
    u64 clock_address; // Of the stackline package. 0 until a task has led to it.
    bool has_c_module;
    struct asyncio_layout layout;
    struct {
        u64 module, running_loop, thread_id, loop, coroutine, waiter, state, name;
        u64 callbacks, children, tasks, parent_task, strand;
    } keys;             // Hints.
    struct map trusted; // Hashes of the chains and links that have been seen to hold.
};

struct loop_thread {
    u64 state, pthread_id, inner_tid;
    u64 loop; // That it runs, or 0.
};

// What else is known of a task, and of each frame.
struct task_details {
    u64 waiter; // The future that it waits for.
    u64 hash;   // Of its chain.
};

struct frame_details {
    u64 slots; // Its variables, and then its operands.
    u32 slot_count;
    u32 role; // enum asyncio_role
};

// One look at the process.
struct look {
    struct python *python;
    struct asyncio *asyncio;
    const struct task_source *source;
    const struct python_row *row;
    struct python_heap cached, present;
    struct task_list *out;

    vector(struct loop_thread) threads;
    vector(struct task_details) tasks;
    vector(struct frame_details) frames;
    struct map indexes; // A task's address -> its index.
    struct map kinds;   // A type's address -> enum object_kind.
    struct map codes;   // See await_chain.c.
    struct map arounds; // See scope.c.
    u64 clock;          // From before anything was cached.
    struct python_walk walk;

    // The bounds on its work, whatever the process holds.
    u64 steps_left, rereads_left;
};

// Takes from one of those bounds. False if it is used up.
static inline bool look_spend(u64 *left, u64 amount)
{
    bool enough = amount <= *left;
    *left = enough ? *left - amount : 0;
    return enough;
}

// module.c

// False unless the process has imported an asyncio that we can read.
bool asyncio_find_module(struct look *look);

// Fills in the threads, and says whether one of them may run a loop.
bool asyncio_find_threads(struct look *look);

// The thread that runs the loop, or NULL.
const struct loop_thread *asyncio_thread_of(struct look *look, u64 loop);

// objects.c

enum object_kind {
    OBJECT_UNREADABLE,
    OBJECT_OTHER,
    OBJECT_COROUTINE,
    OBJECT_GENERATOR, // Or an asynchronous one.
    OBJECT_WRAPPER,   // An awaitable that only drives the object in its first field.
    OBJECT_FUTURE_ITERATOR,
    OBJECT_C_TASK,
    OBJECT_C_FUTURE,
    OBJECT_PYTHON_TASK,
    OBJECT_PYTHON_FUTURE,
    OBJECT_GATHERING,
    OBJECT_GROUP,
    OBJECT_LOOP_HOLDER,
    OBJECT_SET,
    OBJECT_LIST,
    OBJECT_METHOD,
    OBJECT_FUNCTION,
    OBJECT_INT,
    OBJECT_NONE,
};

enum object_kind asyncio_kind_of(struct look *look, const struct python_heap *heap, u64 object);

// Appends the items of a set or a list. False for anything else.
bool asyncio_add_items(struct look *look, const struct python_heap *heap, u64 object,
                       u64_vector *out);

// The value of an int below 2^60, or 0.
u64 asyncio_read_int(struct look *look, const struct python_heap *heap, u64 object);

struct task_fields {
    u64 loop, coroutine, waiter;
};

// False unless it is a task that is not done.
bool asyncio_read_task(struct look *look, const struct python_heap *heap, u64 task,
                       struct task_fields *out);

// task_list.c

// Appends the addresses of all tasks, perhaps among repeats and objects that are none.
void asyncio_list_tasks(struct look *look, u64_vector *out);

// await_chain.c

struct chain {
    u32 state; // enum task_state
    u32 first_frame, frame_count;
    struct task_details details;
    struct task_annotations scope;
};

// Adds the frames of a task to the look. False if it has ended, or is no task.
bool asyncio_read_chain(struct look *look, const struct python_heap *heap, u64 task,
                        struct chain *out);

// Takes the frames of the last chain back.
void asyncio_drop_chain(struct look *look, const struct chain *chain);

// scope.c

u64 asyncio_read_clock(const struct look *look);

// Sets the scope of a chain that was read after `clock`. False if it may be of another moment.
bool asyncio_read_scope(struct look *look, const struct python_heap *heap, u64 task, u64 clock,
                        struct chain *chain);

// awaited_by.c

void asyncio_link_tasks(struct look *look);
