// What a thread waits for inside CPython: an RLock, or the end of another thread.
#pragma once

#include "runtime/api/runtime.h"

bool python_find_lock_wait(struct runtime *runtime, struct memory *memory,
                           const struct blocked_frame *blocked, struct lock_wait *out);

// The hint for each pthread id is its thread state.
void python_list_states(struct memory *memory, const void *own, struct map *out);

extern const struct plain_lock_ops python_plain_lock;
