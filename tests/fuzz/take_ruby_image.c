// take_ruby_image FILE START: writes the image of its parent, which waits for it, and whose
// interpreter is in FILE, mapped from START on.
#include <fcntl.h>
#include <stdio.h>

#include "base/scope.h"
#include "memory_image.h"
#include "ruby_image.h"

static u64 row_index(const struct ruby_layout *wanted)
{
    for (u64 i = 0;; i++) {
        struct ruby_layout layout = ruby_layout_of(&ruby_rows[i]);
        if (!memcmp(&layout, wanted, sizeof(layout)))
            return i;
    }
}

int main(int argc, char **argv)
{
    scoped(fd_close) int fd = argc == 3 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    struct elf_file *elf;
    if (elf_file_open(fd, &elf))
        return 2;
    struct runtime_file *file = ruby_probe(elf, NULL);
    const struct ruby_config *config = &((struct ruby_file *)file)->config;
    u64 bias = strtoull(argv[2], NULL, 16);
    struct ruby_image_header header = { config->vm_pointer + bias, config->ids_pointer + bias,
                                        config->heap, row_index(&config->layout) };
    struct noting_memory memory = noting_memory_of((u32)getppid());
    size_t named = ruby_image_explore(&header, &memory.memory);
    fwrite(&header, sizeof(header), 1, stdout);
    noting_memory_print(&memory);
    free(file->title);
    ruby_runtime.free_file(file);
    elf_file_close(elf);
    return named ? 0 : 1;
}
