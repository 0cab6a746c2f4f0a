// An image of a Python process: only those bytes of its memory that stackline reads.
//
//     struct python_image_header, then any number of (u64 address, u64 size, the bytes)
//
// Addresses and sizes are multiples of 8.
#pragma once

#include "runtime/python/python.h"
#include "runtime/python/walk/types.h"

struct python_image_header {
    struct python_config process;
    u64 pthread_id;
    u32 pid;
    u16 row; // Of python_rows.
    u16 reserved;
    u64 interpreter_modules;
};

// Reads all that a sample or a dump would: the thread's frames with their names, lines and
// variables, its own name, the GIL, and the tasks of asyncio. Returns how many frames it named.
size_t python_image_explore(const struct python_image_header *header, struct memory *memory);
