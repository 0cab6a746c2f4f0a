#include "recording/spill_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

// Most uses stay below the first size, and so need no temporary file.
enum { HEAP_SIZE = 2 << 20, SEGMENT_SIZE = 32 << 20 };

// A process may have some 65,000 mappings, and `diff` has two shelves.
enum { MAPPED_FILE_LIMIT = 24000 };

static u64 round_up(u64 size, u64 unit)
{
    return (size + unit - 1) / unit * unit;
}

static bool add_segment(struct shelf *shelf, size_t least_size)
{
    u64 offset = round_up(shelf->end_offset, (u64)getpagesize());
    size_t size = max_u64(least_size, SEGMENT_SIZE);
    void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, shelf->fd, (off_t)offset);
    if (data == MAP_FAILED)
        return false;
    vector_push(&shelf->segments, (struct bytes){ data, size });
    shelf->segment_offset = shelf->end_offset = offset;
    return true;
}

static void *keep_in_file(struct shelf *shelf, struct bytes bytes)
{
    if (!shelf->has_file) {
        struct error *err = file_open_private(&shelf->fd);
        shelf->has_file = !err;
        error_free(err);
    }
    bool fits = shelf->segments.count && shelf->end_offset - shelf->segment_offset + bytes.size <=
                                             vector_last(&shelf->segments).size;
    if (!shelf->has_file || (!fits && !add_segment(shelf, bytes.size)) ||
        lseek(shelf->fd, (off_t)shelf->end_offset, SEEK_SET) < 0 ||
        !file_write_all(shelf->fd, bytes))
        return NULL;
    const u8 *kept =
        vector_last(&shelf->segments).data + (shelf->end_offset - shelf->segment_offset);
    shelf->end_offset += round_up(bytes.size, sizeof(u64));
    return (void *)kept;
}

void *shelf_keep(struct shelf *shelf, const void *data, size_t size)
{
    if (!size)
        return NULL;
    if (!shelf->is_full && shelf->heap_size + size > HEAP_SIZE) {
        void *kept = keep_in_file(shelf, (struct bytes){ data, size });
        if (kept)
            return kept;
        shelf->is_full = true;
    }
    shelf->heap_size += size;
    vector_push(&shelf->blocks, memory_copy(data, size));
    return vector_last(&shelf->blocks);
}

const u8 *shelf_map(struct shelf *shelf, int fd, size_t size)
{
    if (shelf->files.count == MAPPED_FILE_LIMIT)
        return NULL;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return NULL;
    vector_push(&shelf->files, (struct bytes){ data, size });
    return data;
}

// A read also brings in the pages around it, so it is no use to release less than a segment.
void shelf_release(const struct shelf *shelf, const void *kept)
{
    for (size_t i = 0; i < shelf->segments.count; i++) {
        struct bytes segment = shelf->segments.items[i];
        if ((uintptr_t)kept - (uintptr_t)segment.data < segment.size)
            shelf_release_mapped(segment);
    }
}

void shelf_release_mapped(struct bytes mapped)
{
    size_t before = (uintptr_t)mapped.data % (size_t)getpagesize();
    madvise((void *)(mapped.data - before), mapped.size + before, MADV_DONTNEED);
}

void shelf_free(struct shelf *shelf)
{
    for (size_t i = 0; i < shelf->files.count; i++)
        munmap((void *)shelf->files.items[i].data, shelf->files.items[i].size);
    for (size_t i = 0; i < shelf->segments.count; i++)
        munmap((void *)shelf->segments.items[i].data, shelf->segments.items[i].size);
    for (size_t i = 0; i < shelf->blocks.count; i++)
        free(shelf->blocks.items[i]);
    if (shelf->has_file)
        close(shelf->fd);
    vector_free(&shelf->files);
    vector_free(&shelf->segments);
    vector_free(&shelf->blocks);
    *shelf = (struct shelf){ 0 };
}
