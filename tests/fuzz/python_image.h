// An image of a Python process: a struct python_image_header, and then its memory_image.h.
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
