// An image of a Ruby process: a struct ruby_image_header, and then its memory_image.h.
#pragma once

#include "runtime/ruby/internal.h"

// The file's code has a say in all but the row.
struct ruby_image_header {
    u64 vm_pointer, ids_pointer;
    struct ruby_heap_layout heap;
    u64 row; // Of ruby_rows.
};

// Reads all that a sample or a dump would: the threads, their names, and their frames with names
// and lines. Returns how many frames it named.
size_t ruby_image_explore(const struct ruby_image_header *header, struct memory *memory);
