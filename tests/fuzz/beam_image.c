#include "beam_image.h"

#include "runtime/registry.h"

size_t beam_image_explore(struct beam_image_header header, struct memory *memory)
{
    header.file.base = (struct runtime_file){ .id = RUNTIME_BEAM, .ops = &beam_runtime };
    return jit_thread_explore(&header.thread, &header.file.base, memory);
}
