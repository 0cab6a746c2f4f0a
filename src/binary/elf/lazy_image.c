// What has not been copied is a mapping of an empty file in memory, so touching it raises SIGBUS.
// That happens only in a parser or in memcpy() and its like, never inside malloc() or under one of
// the locks here, so the handler is free to use both.
#include "binary/elf/lazy_image.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/abi.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/vector.h"

enum {
    CHUNK_MIN_BYTES = 64 << 10,
    CHUNKS_MAX = 2048,        // Each may come to be a mapping of its own.
    READ_MAX_BYTES = 1 << 20, // With the file open once.
    SMALL_FILE_BYTES = 256 << 10,
};

// A script unmounts right after the last user of a mount has gone, and must not meet one of our
// reads then. Waiting holds up samples, so it takes a tenth of the time at most.
#define UNMOUNT_WAIT_NS (50 * NS_PER_MS)
#define UNMOUNT_WAIT_INTERVAL_NS (500 * NS_PER_MS)

enum { CHUNK_ABSENT = 0, CHUNK_LOST = CHUNK_FOR_GOOD + 1 };

struct lazy_image {
    u8 *data;
    u64 size, chunk_bytes, chunk_count;
    u64 file_offset, file_size;
    struct timespec written;
    struct lazy_image *program; // Itself, unless it is a debug file.
    _Atomic bool has_losses, has_lost_data;
    _Atomic u32 users;

    pthread_mutex_t lock; // The program's counts for its debug files too, and guards the rest.
    struct weak_file *file;
    struct file_mapper mapper;
    u8 *chunks; // CHUNK_ABSENT, CHUNK_LOST or an enum chunk_hold.
    u64 code_start, code_end;
    u64 run_end, run_count; // The chunks that the last fault copied.
    bool mapper_has_gone;
};

// A signal handler has no other way to them.
static struct {
    pthread_mutex_t lock;
    vector(struct lazy_image *) images;
    int empty_fd;
    _Atomic u64 waited_until_ns;
} all = { .lock = PTHREAD_MUTEX_INITIALIZER, .empty_fd = -1 };

static void *map_absent(void *address, u64 size)
{
    return mmap(address, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_NORESERVE | (address ? MAP_FIXED : 0), all.empty_fd, 0);
}

static void wait_for_unmount(struct lazy_image *program)
{
    if (!program->mapper.pid || program->mapper_has_gone || file_mapper_is_alive(program->mapper))
        return;
    program->mapper_has_gone = true;
    u64 now_ns = clock_now_ns();
    if (now_ns > all.waited_until_ns + UNMOUNT_WAIT_INTERVAL_NS)
        all.waited_until_ns = now_ns + UNMOUNT_WAIT_NS;
    u64 until_ns = all.waited_until_ns;
    if (until_ns > now_ns)
        nanosleep(
            &(struct timespec){ .tv_nsec = (long)min_u64(until_ns - now_ns, UNMOUNT_WAIT_NS) },
            NULL);
}

// `fd` is the file, or -1 to open it.
static bool read_unchanged(struct lazy_image *image, int fd, u64 offset, u64 size, u8 *out)
{
    if (fd < 0)
        wait_for_unmount(image->program);
    scoped(fd_close) int opened = fd < 0 ? weak_file_open(image->file, image->mapper) : -1;
    fd = fd < 0 ? opened : fd;
    struct stat status;
    return fd >= 0 && pread(fd, out, size, (off_t)(image->file_offset + offset)) == (ssize_t)size &&
           fstat(fd, &status) == 0 && (u64)status.st_size == image->file_size &&
           memcmp(&status.st_mtim, &image->written, sizeof(image->written)) == 0;
}

// They are filled elsewhere and moved into place, since another thread may be looking.
static void copy_chunks(struct lazy_image *image, int fd, u64 first, u64 count, u8 hold)
{
    u64 offset = first * image->chunk_bytes;
    u64 size = min_u64(count * image->chunk_bytes, image->size - offset);
    u8 *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    bool is_read = copy != MAP_FAILED && read_unchanged(image, fd, offset, size, copy);
    if (copy != MAP_FAILED && !is_read) {
        memset(copy, 0, size);
        u64 start = max_u64(offset, image->code_start);
        u64 end = min_u64(offset + size, image->code_end);
        if (start < end)
            memset(copy + (start - offset), TRAP_BYTE, end - start);
    }
    if (copy != MAP_FAILED && mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                                     image->data + offset) == MAP_FAILED) {
        munmap(copy, size);
        is_read = false;
    }
    memset(image->chunks + first, is_read ? hold : CHUNK_LOST, count);
    if (!is_read)
        image->has_losses = true;
    if (!is_read && (offset < image->code_start || offset + size > image->code_end))
        image->has_lost_data = true;
}

// How many chunks from `first` on, and before `end`, one read can bring.
static u64 absent_run(const struct lazy_image *image, u64 first, u64 end)
{
    end = min_u64(end, first + max_u64(READ_MAX_BYTES / image->chunk_bytes, 1));
    u64 at = first;
    while (at < min_u64(end, image->chunk_count) && image->chunks[at] == CHUNK_ABSENT)
        at++;
    return at - first;
}

static bool enlist(struct lazy_image *image)
{
    pthread_mutex_lock(&all.lock);
    if (all.empty_fd < 0)
        all.empty_fd = memfd_create("stackline-absent", MFD_CLOEXEC);
    image->data = map_absent(NULL, image->size);
    if (image->data != MAP_FAILED)
        vector_push(&all.images, image);
    pthread_mutex_unlock(&all.lock);
    return image->data != MAP_FAILED;
}

static struct lazy_image *new_image(int fd, u64 offset, u64 size, const struct root *root,
                                    struct lazy_image *program)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !size || (u64)status.st_size <= offset)
        return NULL;
    scoped(memory_free) struct lazy_image *image = alloc_new(struct lazy_image);
    *image = (struct lazy_image){ .size = min_u64(size, (u64)status.st_size - offset),
                                  .file_offset = offset,
                                  .file_size = (u64)status.st_size,
                                  .chunk_bytes = max_u64(CHUNK_MIN_BYTES, (u64)getpagesize()),
                                  .written = status.st_mtim,
                                  .program = program ?: image,
                                  .users = 1,
                                  .lock = PTHREAD_MUTEX_INITIALIZER };
    if (!enlist(image))
        return NULL;
    while (image->size / image->chunk_bytes >= CHUNKS_MAX)
        image->chunk_bytes *= 2;
    image->chunk_count = (image->size - 1) / image->chunk_bytes + 1;
    image->chunks = alloc_zeroed(image->chunk_count, 1);
    image->file = weak_file_new(fd, root);
    copy_chunks(image, fd, 0, image->size <= SMALL_FILE_BYTES ? image->chunk_count : 1,
                CHUNK_FOR_GOOD);
    return take(image);
}

struct lazy_image *lazy_image_new(int fd, const struct root *root, struct lazy_image *program)
{
    return new_image(fd, 0, UINT64_MAX, root, program);
}

struct lazy_image *lazy_image_new_part(int fd, u64 offset, u64 size, const struct root *root)
{
    return new_image(fd, offset, size, root, NULL);
}

struct lazy_image *lazy_image_share(struct lazy_image *image)
{
    image->users++;
    return image;
}

void lazy_image_release(struct lazy_image *image)
{
    if (--image->users)
        return;
    pthread_mutex_lock(&all.lock);
    size_t index = 0;
    while (all.images.items[index] != image)
        index++;
    all.images.items[index] = vector_last(&all.images);
    all.images.count--;
    pthread_mutex_unlock(&all.lock);
    munmap(image->data, image->size);
    weak_file_free(image->file);
    free(image->chunks);
    free(image);
}

struct bytes lazy_image_bytes(const struct lazy_image *image)
{
    return (struct bytes){ image->data, image->size };
}

static struct lazy_image *lock(struct lazy_image *image)
{
    pthread_mutex_lock(&image->program->lock);
    return image;
}

static void unlock(struct lazy_image **image)
{
    pthread_mutex_unlock(&(*image)->program->lock);
}

void lazy_image_set_code(struct lazy_image *image, u64 offset, u64 size)
{
    scoped(unlock) struct lazy_image *locked = lock(image);
    locked->code_start = offset;
    locked->code_end = offset + size;
}

void lazy_image_set_mapper(struct lazy_image *image, struct file_mapper mapper)
{
    scoped(unlock) struct lazy_image *locked = lock(image);
    if (mapper.pid != locked->mapper.pid || mapper.start != locked->mapper.start)
        locked->mapper_has_gone = false;
    locked->mapper = mapper;
}

bool lazy_image_fetch(struct lazy_image *image, u64 offset, u64 size, enum chunk_hold hold)
{
    if (offset >= image->size || !size)
        return true;
    u64 end = (offset + min_u64(size, image->size - offset) - 1) / image->chunk_bytes + 1;
    for (u64 at = offset / image->chunk_bytes; at < end; at++) {
        scoped(unlock) struct lazy_image *locked = lock(image);
        if (locked->chunks[at] == CHUNK_ABSENT)
            copy_chunks(locked, -1, at, absent_run(locked, at, end), hold);
        if (locked->chunks[at] == CHUNK_LOST)
            return false;
        locked->chunks[at] = (u8)max_u64(locked->chunks[at], hold);
    }
    return true;
}

void lazy_image_settle(struct lazy_image *image)
{
    scoped(unlock) struct lazy_image *locked = lock(image);
    for (u64 at = 0; at < locked->chunk_count; at++) {
        if (locked->chunks[at] == CHUNK_UNTIL_SETTLED)
            locked->chunks[at] = CHUNK_UNTIL_DROP;
    }
}

void lazy_image_drop(struct lazy_image *image)
{
    scoped(unlock) struct lazy_image *locked = lock(image);
    for (u64 at = 0; at < locked->chunk_count; at++) {
        u64 offset = at * locked->chunk_bytes;
        if (locked->chunks[at] == CHUNK_UNTIL_DROP &&
            map_absent(locked->data + offset,
                       min_u64(locked->chunk_bytes, locked->size - offset)) != MAP_FAILED)
            locked->chunks[at] = CHUNK_ABSENT;
    }
}

bool lazy_image_has_losses(const struct lazy_image *image)
{
    return image->has_losses;
}

bool lazy_image_has_lost_data(const struct lazy_image *image)
{
    return image->has_lost_data;
}

static struct lazy_image *image_at(const u8 *address)
{
    struct lazy_image *found = NULL;
    u64 in_page = (u64)getpagesize() - 1;
    pthread_mutex_lock(&all.lock);
    for (size_t i = 0; i < all.images.count && !found; i++) {
        // A search for a byte may read on to the end of the last page.
        struct lazy_image *image = all.images.items[i];
        if ((uintptr_t)address - (uintptr_t)image->data <= ((image->size - 1) | in_page))
            found = image;
    }
    pthread_mutex_unlock(&all.lock);
    return found;
}

bool lazy_image_handle_fault(const void *address)
{
    struct lazy_image *found = image_at(address);
    if (!found)
        return false;
    scoped(unlock) struct lazy_image *image = lock(found);
    u64 at = (u64)((const u8 *)address - image->data) / image->chunk_bytes;
    // Another thread may have come first. A lost chunk may also be one that there was no room for.
    if (image->chunks[at] != CHUNK_ABSENT)
        return image->chunks[at] != CHUNK_LOST;
    // A reader that goes straight on gets twice as much each time.
    u64 wanted = at == image->run_end ? 2 * image->run_count : 1;
    image->run_count = absent_run(image, at, at + max_u64(wanted, 1));
    image->run_end = at + image->run_count;
    copy_chunks(image, -1, at, image->run_count, CHUNK_UNTIL_DROP);
    return true;
}
