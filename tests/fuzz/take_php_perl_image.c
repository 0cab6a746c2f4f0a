// take_php_perl_image FILE START PID: writes the image of the blocked main thread of a PHP or Perl
// that is in FILE, mapped from START on.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/scope.h"
#include "memory_image.h"
#include "php_perl_image.h"
#include "runtime/probe.h"
#include "runtime/registry.h"
#include "target/proc/libc_threads.h"

int main(int argc, char **argv)
{
    scoped(fd_close) int fd = argc == 4 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    struct elf_file *elf;
    if (elf_file_open(fd, &elf))
        return 2;
    u32 pid = (u32)strtoul(argv[3], NULL, 10);
    struct unwind_table *unwind = unwind_table_new(elf);
    struct runtime_file *file = runtime_files_probe(elf, unwind);
    if (!file || file->problem)
        return 2;
    struct runtime *runtime = runtime_attach(file, elf, strtoull(argv[2], NULL, 16), NULL);
    struct noting_memory memory = noting_memory_of(pid);
    struct php_perl_image_header header = {
        .is_perl = file->id == RUNTIME_PERL,
        .thread_pointer = pthread_find_id(&memory.live.memory, pid),
    };
    memcpy(header.own, runtime->config.own, sizeof(header.own));
    size_t named = php_perl_image_explore(&header, &memory.memory);
    fwrite(&header, sizeof(header), 1, stdout);
    noting_memory_print(&memory);
    runtime->ops->detach(runtime);
    runtime_files_free(file);
    unwind_table_free(unwind);
    elf_file_close(elf);
    return named ? 0 : 1;
}
