#include "dotnet_image.h"

#include "runtime/registry.h"

size_t dotnet_image_explore(struct dotnet_image_header header, struct memory *memory)
{
    header.file.base = (struct runtime_file){ .id = RUNTIME_DOTNET, .ops = &dotnet_runtime };
    return jit_thread_explore(&header.thread, &header.file.base, memory);
}
