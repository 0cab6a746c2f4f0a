// An image of BEAM: a struct beam_image_header, and then its memory_image.h.
#pragma once

#include "jit_thread.h"
#include "runtime/beam/internal.h"

struct beam_image_header {
    struct jit_thread thread;
    struct beam_file file; // All of it comes from the target's file. Its `base` is not used.
};

size_t beam_image_explore(struct beam_image_header header, struct memory *memory);
