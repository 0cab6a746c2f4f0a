// take_python_image FILE START PTHREAD_ID: writes the image of its parent, which waits for it, and
// whose interpreter is in FILE, mapped from START on.
#include <fcntl.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/scope.h"
#include "python_image.h"
#include "runtime/probe.h"
#include "runtime/python/internal.h"

enum { PAGE = 4096, WORD = 8 };

struct noting_memory {
    struct memory memory;
    struct live_memory live;
    u64_vector addresses; // Of each word read.
};

static bool read_noting(struct memory *memory, u64 address, void *out, size_t size)
{
    struct noting_memory *self = (struct noting_memory *)memory;
    if (!memory_read(&self->live.memory, address, out, size))
        return false;
    for (u64 word = address / WORD * WORD; word < address + size; word += WORD)
        vector_push(&self->addresses, word);
    return true;
}

static int compare_addresses(const void *a, const void *b)
{
    return compare_u64(*(const u64 *)a, *(const u64 *)b);
}

static void write_runs(struct noting_memory *self)
{
    const u64_vector *all = &self->addresses;
    vector_sort(all, compare_addresses);
    for (size_t i = 0; i < all->count;) {
        u64 start = all->items[i], end = start;
        for (; i < all->count && all->items[i] <= end; i++)
            end = all->items[i] + WORD;
        scoped(memory_free) u8 *bytes = alloc_zeroed(end - start, 1);
        memory_read(&self->live.memory, start, bytes, end - start);
        fwrite((u64[]){ start, end - start }, WORD, 2, stdout);
        fwrite(bytes, 1, end - start, stdout);
    }
}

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
    struct noting_memory memory = { { read_noting }, live_memory_of(header.pid), { 0 } };
    size_t named = python_image_explore(&header, &memory.memory);
    fwrite(&header, sizeof(header), 1, stdout);
    write_runs(&memory);
    vector_free(&memory.addresses);
    python_runtime.detach(runtime);
    runtime_files_free(&file->common);
    elf_file_close(elf);
    return named ? 0 : 1;
}
