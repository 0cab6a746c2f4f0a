#include "target/core/core_image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/abi.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/decompress.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

// The first chunk has to hold all program headers.
enum { CHUNK_SIZE = 16 << 20, HOLE_SIZE = 64 << 10 };

static struct error *map_file(int fd, u64 size, struct bytes *out)
{
    if (!size)
        return error_new("it is empty");
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_from_errno("mmap");
    *out = (struct bytes){ data, size };
    return NULL;
}

static void unmap(struct bytes *bytes)
{
    if (bytes->data)
        munmap((void *)bytes->data, bytes->size);
    *bytes = (struct bytes){ 0 };
}

static struct error *check_kind(struct bytes bytes, Elf64_Ehdr *header)
{
    if (bytes.size >= 4 && memcmp(bytes.data, "\x04\x22\x4d\x18", 4) == 0)
        return error_hint(error_new("it is compressed with lz4"), "Decompress it with lz4 -d.");
    if (bytes.size < sizeof(*header) || memcmp(bytes.data, ELFMAG, SELFMAG) != 0)
        return error_new("it is not a core file");
    memcpy(header, bytes.data, sizeof(*header));
    if (header->e_type != ET_CORE)
        return error_hint(error_new("it is an ELF file, but not a core"),
                          "Give only the core: the program is found from it.");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != ELF_MACHINE)
        return error_new("it is not the core of an " PROCESSOR_NAME " process");
    return NULL;
}

static struct error *read_headers(struct core_image *image, struct bytes bytes)
{
    Elf64_Ehdr header = { 0 };
    struct error *err = check_kind(bytes, &header);
    if (err)
        return err;

    // A count from PN_XNUM on is stored at the end, which a cut file lacks. The headers then go on
    // up to the first contents.
    u64 contents = UINT64_MAX;
    struct cursor in = cursor_at(bytes, header.e_phoff);
    for (u64 i = 0; header.e_phnum == PN_XNUM || i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (header.e_phnum == PN_XNUM && header.e_phoff + (i + 1) * sizeof(segment) > contents)
            break;
        struct bytes stored = cursor_bytes(&in, sizeof(segment));
        if (!stored.data)
            return error_new("it is cut short in its program headers");
        memcpy(&segment, stored.data, sizeof(segment));
        if (segment.p_offset + segment.p_filesz < segment.p_offset)
            continue;
        vector_push(&image->headers, segment);
        if (segment.p_filesz) {
            contents = min_u64(contents, segment.p_offset);
            image->whole_size = max_u64(image->whole_size, segment.p_offset + segment.p_filesz);
        }
    }
    return NULL;
}

// Not in /tmp if it can be helped, since that is often memory.
static int open_scratch_file(void)
{
    const char *folders[] = { getenv("TMPDIR"), "/var/tmp", "/tmp" };
    for (size_t i = 0; i < array_count(folders); i++) {
        if (!folders[i])
            continue;
        scoped(memory_free) char *path = text_format("%s/stackline-core-XXXXXX", folders[i]);
        int fd = mkostemp(path, O_CLOEXEC);
        if (fd >= 0) {
            unlink(path);
            return fd;
        }
    }
    return -1;
}

// Much of a core is zeros, which become holes.
static bool write_sparsely(int fd, struct bytes bytes)
{
    for (struct cursor in = cursor_over(bytes); cursor_left(&in);) {
        struct bytes part = cursor_bytes(&in, min_u64(cursor_left(&in), HOLE_SIZE));
        bool is_hole = !part.data[0] && memcmp(part.data, part.data + 1, part.size - 1) == 0;
        if (is_hole ? lseek(fd, (off_t)part.size, SEEK_CUR) < 0 : !file_write_all(fd, part))
            return false;
    }
    return true;
}

static void decompressor_release(struct decompressor **decompressor)
{
    decompressor_free(*decompressor);
}

// It stops with the chunk that goes past the size that the headers give. For a true core that is
// the last one, and so its checksum is seen.
static struct error *unpack(struct core_image *image, struct decompressor *decompressor)
{
    scoped(fd_close) int fd = open_scratch_file();
    scoped(memory_free) u8 *chunk = alloc_zeroed(CHUNK_SIZE, 1);
    bool written = fd >= 0;
    u64 total = 0;
    for (size_t size = CHUNK_SIZE; written && size == CHUNK_SIZE && total <= image->whole_size;) {
        size = decompressor_read(decompressor, chunk, CHUNK_SIZE);
        if (decompressor_met_damage(decompressor))
            return error_new("its compressed data is damaged");
        struct error *err = total ? NULL : read_headers(image, (struct bytes){ chunk, size });
        if (err)
            return err;
        written = write_sparsely(fd, (struct bytes){ chunk, size });
        total += size;
    }
    if (!written || ftruncate(fd, (off_t)total) < 0)
        return error_hint(error_from_errno("cannot decompress it to a temporary file"),
                          "Set TMPDIR to a folder with room for it.");
    return map_file(fd, total, &image->bytes);
}

struct error *core_image_open(struct core_image *image, const char *path)
{
    *image = (struct core_image){ 0 };
    scoped(fd_close) int fd = file_open_regular(AT_FDCWD, path);
    struct stat status;
    if (fd < 0 && stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_new("it is not a regular file");
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_from_errno("open");
    image->owner_uid = status.st_uid;
    image->written_unix_ns = timespec_to_ns(status.st_mtim);

    scoped(unmap) struct bytes stored = { 0 };
    struct error *err = map_file(fd, (u64)status.st_size, &stored);
    if (err)
        return err;
    scoped(decompressor_release) struct decompressor *decompressor = decompressor_new(stored);
    if (decompressor)
        return unpack(image, decompressor);
    image->bytes = (struct bytes){ take(stored.data), stored.size };
    return read_headers(image, image->bytes);
}

void core_image_close(struct core_image *image)
{
    unmap(&image->bytes);
    vector_free(&image->headers);
}
