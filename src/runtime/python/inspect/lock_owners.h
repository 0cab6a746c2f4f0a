// What a thread waits for inside CPython: the GIL, an RLock, or the end of another thread.
#pragma once

#include "base/map.h"
#include "runtime/python/python.h"
#include "target/proc/lock_wait.h"
#include "target/proc/system_call.h"

// Each of the three returns false, and leaves `out` alone, unless the wait is of its kind.
bool python_awaits_gil(struct python *python, struct memory *memory, const struct futex_wait *futex,
                       struct lock_wait *out);

// `sp` is the thread's stack pointer.
bool python_awaits_rlock(const struct python *python, struct memory *memory,
                         const struct futex_wait *futex, u64 sp, struct lock_wait *out);

// `frame` is the thread's innermost one, and `place` where the interpreter keeps it.
bool python_awaits_thread(struct python *python, struct memory *memory,
                          const struct futex_wait *futex, const struct python_frame *frame,
                          u64 place, struct lock_wait *out);

// The pthread id behind the `owner` of an OWNER_STATE, or 0.
u64 python_read_owner(const struct python *python, struct memory *memory, u64 address);

// Fills a map_of(u64, u64) with a thread state for each pthread id, as hints for walks.
void python_list_states(const struct python *python, struct memory *memory, struct map *out);
