// An image of a JVM: a struct hotspot_image_header, and then its memory_image.h.
#pragma once

#include "runtime/hotspot/internal.h"

// The JVM's tables have a say in all of its offsets.
struct hotspot_image_header {
    struct hotspot_config config;
    struct scope_layout scopes;
    struct class_layout classes;
    struct thread_layout threads;
    struct registers registers;
    u64 stack_end, thread_pointer;
    u32 version;
    u32 has_narrow_pointers;
};

// Reads all that a sample would: the steps from the thread's frames, also as if each had been
// interrupted, their names and lines, and its own name. Returns how many frames it named.
size_t hotspot_image_explore(const struct hotspot_image_header *header, struct memory *memory);
