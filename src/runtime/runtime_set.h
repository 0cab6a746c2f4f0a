// The runtimes of one process whose frames can be walked. It has at most one of each kind.
#pragma once

#include "runtime/managed_stack.h"

struct runtime_set {
    struct runtime_configs configs; // With their count.
    struct runtime *items[PROCESS_RUNTIME_LIMIT];
};

// Takes NULL for the empty set.
const struct runtime_configs *runtime_set_configs(const struct runtime_set *set);

// Each of these takes NULL for the empty set, and returns NULL if it has no such runtime.
struct runtime *runtime_set_find(const struct runtime_set *set, u32 id);
struct runtime *runtime_set_with_gil(const struct runtime_set *set);
struct runtime *runtime_set_with_event_loops(const struct runtime_set *set);
struct runtime *runtime_set_with_fixed_frames(const struct runtime_set *set);

bool runtime_set_has_jit(const struct runtime_set *set);

// Whether any has frames that can be read without the thread's registers.
bool runtime_set_has_chain(const struct runtime_set *set);

// Whether any has more than labels.
bool runtime_set_has_frames(const struct runtime_set *set);

// What the first runtime that has a name for the thread calls it. It lasts until the next call.
const char *runtime_set_thread_name(const struct runtime_set *set, struct memory *memory,
                                    u64 thread_pointer);

// That runtime's among the outcomes of a sample; all zeros if it has none, or is NULL.
struct managed_outcome
runtime_outcome(const struct runtime *runtime,
                const struct managed_outcome outcomes[PROCESS_RUNTIME_LIMIT]);
