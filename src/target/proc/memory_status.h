// What the kernel tells any user of a process's resident memory.
#pragma once

#include "base/buffer.h"

struct memory_status {
    u64 anonymous_bytes, file_bytes, swap_bytes; // Shared memory counts as a file's.
    u64 high_water_bytes;
};

// False if that thread has no memory, or is gone. `room` is for the text.
bool memory_status_read(u32 tid, struct buffer *room, struct memory_status *out);
