#include "recording/spill_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

// Most uses stay below the first size, and so need no temporary file.
enum { HEAP_SIZE = 2 << 20, SEGMENT_SIZE = 32 << 20 };

// A process may have some 65,000 mappings, and `diff` has two spill files.
enum { MAPPED_FILE_LIMIT = 24000 };

static u64 round_up(u64 size, u64 unit)
{
    return (size + unit - 1) / unit * unit;
}

static bool add_segment(struct spill_file *spill_file, size_t least_size)
{
    u64 offset = round_up(spill_file->end_offset, (u64)getpagesize());
    size_t size = max_u64(least_size, SEGMENT_SIZE);
    void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, spill_file->fd, (off_t)offset);
    if (data == MAP_FAILED)
        return false;
    vector_push(&spill_file->segments, (struct bytes){ data, size });
    spill_file->segment_offset = spill_file->end_offset = offset;
    return true;
}

static void *keep_in_file(struct spill_file *spill_file, struct bytes bytes)
{
    if (!spill_file->has_file) {
        struct error *err = file_open_private(&spill_file->fd);
        spill_file->has_file = !err;
        error_free(err);
    }
    bool fits = spill_file->segments.count &&
                spill_file->end_offset - spill_file->segment_offset + bytes.size <=
                    vector_last(&spill_file->segments).size;
    if (!spill_file->has_file || (!fits && !add_segment(spill_file, bytes.size)) ||
        lseek(spill_file->fd, (off_t)spill_file->end_offset, SEEK_SET) < 0 ||
        !file_write_all(spill_file->fd, bytes))
        return NULL;
    const u8 *kept = vector_last(&spill_file->segments).data +
                     (spill_file->end_offset - spill_file->segment_offset);
    spill_file->end_offset += round_up(bytes.size, sizeof(u64));
    return (void *)kept;
}

void *spill_file_keep(struct spill_file *spill_file, const void *data, size_t size)
{
    if (!size)
        return NULL;
    if (!spill_file->is_full && spill_file->heap_size + size > HEAP_SIZE) {
        void *kept = keep_in_file(spill_file, (struct bytes){ data, size });
        if (kept)
            return kept;
        spill_file->is_full = true;
    }
    spill_file->heap_size += size;
    vector_push(&spill_file->blocks, alloc_copy(data, size));
    return vector_last(&spill_file->blocks);
}

const u8 *spill_file_map(struct spill_file *spill_file, int fd, size_t size)
{
    if (spill_file->files.count == MAPPED_FILE_LIMIT)
        return NULL;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return NULL;
    vector_push(&spill_file->files, (struct bytes){ data, size });
    return data;
}

// A read also brings in the pages around it, so it is no use to release less than a segment.
void spill_file_release(const struct spill_file *spill_file, const void *kept)
{
    for (size_t i = 0; i < spill_file->segments.count; i++) {
        struct bytes segment = spill_file->segments.items[i];
        if ((uintptr_t)kept - (uintptr_t)segment.data < segment.size)
            spill_file_release_mapped(segment);
    }
}

void spill_file_release_mapped(struct bytes mapped)
{
    size_t before = (uintptr_t)mapped.data % (size_t)getpagesize();
    madvise((void *)(mapped.data - before), mapped.size + before, MADV_DONTNEED);
}

void spill_file_free(struct spill_file *spill_file)
{
    for (size_t i = 0; i < spill_file->files.count; i++)
        munmap((void *)spill_file->files.items[i].data, spill_file->files.items[i].size);
    for (size_t i = 0; i < spill_file->segments.count; i++)
        munmap((void *)spill_file->segments.items[i].data, spill_file->segments.items[i].size);
    for (size_t i = 0; i < spill_file->blocks.count; i++)
        free(spill_file->blocks.items[i]);
    if (spill_file->has_file)
        close(spill_file->fd);
    vector_free(&spill_file->files);
    vector_free(&spill_file->segments);
    vector_free(&spill_file->blocks);
    *spill_file = (struct spill_file){ 0 };
}
