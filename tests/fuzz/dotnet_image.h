// An image of .NET: a struct dotnet_image_header, and then its memory_image.h.
#pragma once

#include "jit_thread.h"
#include "runtime/dotnet/internal.h"

struct dotnet_image_header {
    struct jit_thread thread;
    struct dotnet_file file; // All of it comes from the target's file. Its `base` is not used.
};

size_t dotnet_image_explore(struct dotnet_image_header header, struct memory *memory);
