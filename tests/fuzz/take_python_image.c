// take_python_image FILE START PTHREAD_ID: writes the image of its parent, which waits for it, and
// whose interpreter is in FILE, mapped from START on.
#include <fcntl.h>
#include <stdio.h>

#include "base/scope.h"
#include "memory_image.h"
#include "python_image.h"
#include "runtime/probe.h"
#include "runtime/python/internal.h"

enum { PAGE = 4096 };

static u16 row_index(const struct python_row *row)
{
    u16 i = 0;
    while (python_rows[i].minor != row->minor || python_rows[i].object_size != row->object_size ||
           python_rows[i].runtime_size != row->runtime_size)
        i++;
    return i;
}

int main(int argc, char **argv)
{
    scoped(fd_close) int fd = argc == 4 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    struct elf_file *elf;
    if (elf_file_open(fd, &elf))
        return 2;
    struct python_file *file = (struct python_file *)runtime_files_probe(elf, NULL);
    u64 first_addr = elf_file_segment(elf, PT_LOAD)->elf_addr / PAGE * PAGE;
    struct runtime *runtime =
        runtime_attach(&file->common, elf, strtoull(argv[2], NULL, 16) - first_addr, NULL);
    struct python_image_header header = {
        .process = python_of(runtime)->process,
        .pthread_id = strtoull(argv[3], NULL, 10),
        .pid = (u32)getppid(),
        .row = row_index(&file->row),
        .interpreter_modules = file->row.interpreter_modules,
    };
    struct noting_memory memory = noting_memory_of(header.pid);
    size_t named = python_image_explore(&header, &memory.memory);
    fwrite(&header, sizeof(header), 1, stdout);
    noting_memory_print(&memory);
    python_runtime.detach(runtime);
    runtime_files_free(&file->common);
    elf_file_close(elf);
    return named ? 0 : 1;
}
