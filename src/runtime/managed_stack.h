// The loop of the runtimes' walks in user space.
#pragma once

#include "runtime/jit_steps.h"
#include "target/memory/copied_memory.h"
#include "target/memory/walk_port.h"

// The walks of one sample: the frames of each outcome in turn, innermost first.
struct managed_walks {
    const struct managed_frame *frames;
    struct managed_outcome outcomes[PROCESS_RUNTIME_LIMIT];
    // For the part of the native stack that is still to be walked. They are sorted.
    const struct guessed_step *guesses;
    size_t guess_count;
};

// One runtime's share of them.
struct managed_part {
    struct managed_outcome outcome; // Its frame count leaves out those of the name.
    u32 name_start;                 // The frames from here up to `start` spell the thread's name.
    u32 start;
};

struct managed_part managed_walks_part(const struct managed_walks *walks, u32 slot);

// Whether any of the runtimes has a record of the thread.
bool managed_walks_know_thread(const struct managed_walks *walks);

// The runtime that knows the thread and `reuses_threads`, or NULL. `name` gets what it called the
// thread at the time of the sample, which may be nothing.
const struct runtime_ops *managed_walks_name_thread(const struct managed_walks *walks,
                                                    char name[MANAGED_NAME_LIMIT + 1]);

// For each of a process's configs, the hint for one thread.
struct walk_hints {
    u64 items[PROCESS_RUNTIME_LIMIT];
};

// Owns such walks. All zeros is an empty one.
struct managed_stack {
    vector(struct managed_frame) frames;
    struct managed_outcome outcomes[PROCESS_RUNTIME_LIMIT];
    struct walk_hints hints;     // For this thread's next walk.
    u64_vector *frame_addresses; // If set, it gets for each frame where its runtime keeps it.
    guessed_steps guesses;
    bool has_new_jit_code; // Its name must be read soon.
};

struct walk_request {
    const struct runtime_configs *configs;
    struct memory *memory; // The thread must stand still in it.
    u64 thread_pointer;    // 0 if unknown, as the next three are.
    u64 stack_pointer;
    u64 vm_register, goroutine_register;
    u32 inner_tid;
    struct walk_hints hints;
    struct walk_memo memo;
    // The thread's native frames, if all of them are known. They spare the search for a thread that
    // is not in the runtime.
    const struct native_frame *native;
    size_t native_count;
};

// Replaces the contents of `out`.
void managed_stack_walk(struct managed_stack *out, const struct walk_request *request);
void managed_stack_clear(struct managed_stack *stack);
void managed_stack_free(struct managed_stack *stack);

struct managed_walks managed_stack_walks(const struct managed_stack *stack);

// Goes through the frames that are code. Start with all zeros.
struct code_cursor {
    const struct managed_frame *frame;
    u32 runtime; // enum runtime_id
    size_t index;
    size_t next;
};

bool managed_stack_next_code(const struct managed_stack *stack, struct code_cursor *cursor);

// False if the thread was halfway into an interpreter, where only its native frames would tell
// which of these are true.
bool managed_stack_stands_alone(const struct managed_stack *stack);

// Reads what it takes to name that frame, of a walk with these configs, and adds it to `copies`.
// That may be NULL, where `memory` keeps what is read.
void managed_read_code(const struct runtime_configs *configs, struct memory *memory,
                       const struct code_cursor *code, struct copied_memory *copies);

// Adds to a map_of(u64, u64) a hint for each thread pointer that the runtime knows.
void managed_list_threads(const struct runtime_config *config, struct memory *memory,
                          struct map *out);
