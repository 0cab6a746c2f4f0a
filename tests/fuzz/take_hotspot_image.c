// take_hotspot_image FILE START TID: writes the image of a blocked thread of a JVM that is in FILE,
// mapped from START on.
#include <fcntl.h>
#include <stdio.h>

#include "base/scope.h"
#include "hotspot_image.h"
#include "memory_image.h"
#include "runtime/probe.h"
#include "target/proc/blocked_thread.h"
#include "target/proc/libc_threads.h"

int main(int argc, char **argv)
{
    scoped(fd_close) int fd = argc == 4 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    struct elf_file *elf;
    if (elf_file_open(fd, &elf))
        return 2;
    u32 tid = (u32)strtoul(argv[3], NULL, 10);
    struct noting_memory memory = noting_memory_of(tid);
    struct runtime_file *file = runtime_files_probe(elf, NULL);
    struct runtime *runtime = runtime_attach(file, elf, strtoull(argv[2], NULL, 16), NULL);
    const struct hotspot *vm = hotspot_of(runtime);
    struct blocked_thread blocked;
    if (!hotspot_prepare(runtime, &memory.live.memory) || !blocked_thread_read(tid, &blocked))
        return 2;

    u64 thread_pointer = pthread_find_id(&memory.live.memory, tid);
    struct hotspot_image_header header = {
        .config = vm->config,
        .scopes = vm->scopes,
        .classes = vm->classes,
        .threads = vm->threads,
        .registers = blocked_thread_walk(&blocked).registers,
        .stack_end = thread_pointer,
        .thread_pointer = thread_pointer,
        .version = vm->file->version,
        .has_narrow_pointers = true,
    };
    header.threads.flag_count = 0; // Their names are in the file.
    size_t named = hotspot_image_explore(&header, &memory.memory);
    fwrite(&header, sizeof(header), 1, stdout);
    noting_memory_print(&memory);
    hotspot_runtime.detach(runtime);
    runtime_files_free(file);
    elf_file_close(elf);
    return named ? 0 : 1;
}
