// Writes the image of a thread: see jit_thread_take().
#include "beam_image.h"

static size_t write_header(const struct jit_thread *thread, const struct runtime_file *file,
                           struct memory *memory)
{
    struct beam_image_header header = { *thread, *(const struct beam_file *)file };
    header.file.base = (struct runtime_file){ 0 };
    fwrite(&header, sizeof(header), 1, stdout);
    return beam_image_explore(header, memory);
}

int main(int argc, char **argv)
{
    return jit_thread_take(argc, argv, write_header);
}
