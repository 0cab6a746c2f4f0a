// Tells what a blocked thread waits for, by the system call that it is in.
#pragma once

#include "bpf/shared.h"
#include "collect/stack/raw_sample.h"
#include "recording/model.h"

// A wait that has lasted this long is written as an open one, in case we are killed before its end.
#define LONG_WAIT_NS (100 * NS_PER_MS)

enum thread_state wait_reason(const struct wait_details *wait, bool is_kernel_thread);

// The address of the futex that it waits on, or 0.
u64 wait_futex(const struct wait_details *wait);

// Leaves only what lies between those times.
void wait_cut(struct wait_details *wait, u64 from_ns, u64 to_ns);
