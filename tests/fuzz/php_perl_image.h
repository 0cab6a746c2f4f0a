// An image of a thread of PHP or Perl: this header, and then what memory_image.h describes.
#pragma once

#include "target/memory/memory.h"
#include "walk/managed.h"

struct php_perl_image_header {
    u64 is_perl;
    u64 thread_pointer;
    u64 own[RUNTIME_CONFIG_WORDS];
};

// Walks the thread, and names its frames. Returns how many have a name.
size_t php_perl_image_explore(const struct php_perl_image_header *header, struct memory *memory);
