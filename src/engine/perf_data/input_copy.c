#include "engine/perf_data/input_copy.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/decompress.h"
#include "base/file.h"
#include "base/scope.h"
#include "engine/perf_data/perf_data.h"

enum { BLOCK_BYTES = 1 << 20, MAGIC_BYTES = 8 };

// What a file may unpack to, at first and for each byte. Copies of an idle stack pack very well.
enum { FREE_UNPACKED = 1 << 30, UNPACKED_PER_BYTE = 4096 };

static bool starts_packed(struct bytes start)
{
    struct decompressor *decompressor = decompressor_new(start);
    bool is_packed = decompressor != NULL;
    decompressor_free(decompressor);
    return is_packed;
}

static struct error *keep(int copy_fd, struct bytes block)
{
    return file_write_all(copy_fd, block) ? NULL
                                          : error_hint(error_from_errno("cannot keep a copy of it"),
                                                       "Set TMPDIR to a folder with more room.");
}

struct error *import_copy_stream(int stream_fd, int copy_fd)
{
    scoped(buffer_free) struct buffer block = { 0 };
    for (bool first = true;; first = false) {
        block.count = 0;
        if (!file_read_fd(stream_fd, first ? MAGIC_BYTES : BLOCK_BYTES, &block))
            return error_from_errno("read");
        struct bytes bytes = buffer_bytes(&block);
        struct error *err = first && !starts_packed(bytes) ? perf_data_check_magic(bytes) : NULL;
        if (err || !bytes.size || (err = keep(copy_fd, bytes)))
            return err;
    }
}

bool import_is_packed(int fd)
{
    scoped(buffer_free) struct buffer start = { 0 };
    return file_read_at(fd, 0, MAGIC_BYTES, &start) && starts_packed(buffer_bytes(&start));
}

static struct error *unpack(struct decompressor *decompressor, u64 limit, int copy_fd)
{
    scoped(buffer_free) struct buffer block = { 0 };
    vector_reserve(&block, BLOCK_BYTES);
    for (u64 size = 0; size <= limit; size += block.count) {
        block.count = decompressor_read(decompressor, block.items, BLOCK_BYTES);
        if (decompressor_met_damage(decompressor))
            return error_new("its compressed data is damaged");
        struct error *err = size ? NULL : perf_data_check_magic(buffer_bytes(&block));
        if (err || !block.count || (err = keep(copy_fd, buffer_bytes(&block))))
            return err;
    }
    return error_new("it unpacks to far more than any real file of its size");
}

struct error *import_copy_unpacked(int packed_fd, int copy_fd)
{
    struct stat status;
    if (fstat(packed_fd, &status) < 0)
        return error_from_errno("stat");
    size_t size = (size_t)status.st_size;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, packed_fd, 0);
    if (data == MAP_FAILED)
        return error_from_errno("mmap");
    struct decompressor *decompressor = decompressor_new((struct bytes){ data, size });
    struct error *err =
        decompressor ? unpack(decompressor, FREE_UNPACKED + UNPACKED_PER_BYTE * size, copy_fd)
                     : error_new("it changed while it was being read");
    decompressor_free(decompressor);
    munmap(data, size);
    // Compressors keep a file's time, which may be all that tells when it was recorded.
    futimens(copy_fd, (struct timespec[]){ status.st_atim, status.st_mtim });
    return err;
}
