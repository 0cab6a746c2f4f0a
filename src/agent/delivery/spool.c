#include "agent/delivery/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/delivery/spool_folder.h"
#include "base/file.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"

enum { BLOCK_SIZE = 4096, MAX_HELD_BYTES = 8 << 20, MAX_FILE_SIZE = 16 << 20 };

static const char no_room[] = "the disk limit was reached";
static const char draft_name[] = "draft";

struct file_name {
    char text[96];
};

// The name has all that a start needs to know, so that no file is read before its turn.
static struct file_name name_of(enum backend_kind kind, struct spool_entry entry)
{
    struct file_name name;
    snprintf(name.text, sizeof(name.text), "%010" PRIu64 "-%" PRIu64 "-%" PRIu64 ".%s",
             entry.serial, entry.start_unix_s, entry.samples, backend_name(kind));
    return name;
}

static bool parse_name(const char *name, enum backend_kind *kind, struct spool_entry *entry)
{
    u64 *numbers[] = { &entry->serial, &entry->start_unix_s, &entry->samples };
    char *end = (char *)name;
    for (size_t i = 0; i < array_count(numbers) && *end; i++)
        *numbers[i] = strtoull(end + (i > 0), &end, 10);
    for (*kind = 0; *kind < BACKEND_COUNT; (*kind)++) {
        if (text_equal(name, name_of(*kind, *entry).text))
            return true;
    }
    return false;
}

static u64 disk_size(u64 size)
{
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

static void append(struct spool *spool, enum backend_kind kind, struct spool_entry entry)
{
    struct spool_queue *queue = &spool->queues[kind];
    vector_push(&queue->entries, entry);
    queue->samples += entry.samples;
    queue->bytes += entry.size;
    if (entry.held)
        spool->held_bytes += entry.size;
    else
        spool->disk_bytes += disk_size(entry.size);
}

// The entry leaves the queue, but keeps its file or its memory.
static struct spool_entry take_at(struct spool *spool, enum backend_kind kind, size_t index)
{
    struct spool_queue *queue = &spool->queues[kind];
    struct spool_entry *first = queue->entries.items + queue->first;
    struct spool_entry entry = first[index];
    memmove(first + 1, first, index * sizeof(entry));
    queue->first++;
    if (queue->first * 2 > queue->entries.count) {
        queue->entries.count -= queue->first;
        queue->first = 0;
        memmove(queue->entries.items, first + 1, queue->entries.count * sizeof(entry));
    }
    queue->samples -= entry.samples;
    queue->bytes -= entry.size;
    if (entry.held)
        spool->held_bytes -= entry.size;
    else
        spool->disk_bytes -= disk_size(entry.size);
    return entry;
}

static void discard(struct spool *spool, enum backend_kind kind, struct spool_entry entry)
{
    struct file_name name = name_of(kind, entry);
    if (!entry.held && unlinkat(spool->dir_fd, name.text, 0) < 0 && errno != ENOENT)
        log_warning("cannot delete %s/%s, so a restart will send it again: %s", spool->path,
                    name.text, strerror(errno));
    free(entry.held);
}

static void drop(struct spool *spool, enum backend_kind kind, struct spool_entry entry,
                 const char *reason)
{
    drops_add(spool->drops, kind, 1, entry.samples, reason);
    discard(spool, kind, entry);
}

static int compare_serials(const void *a, const void *b)
{
    return compare_u64(((const struct spool_entry *)a)->serial,
                       ((const struct spool_entry *)b)->serial);
}

// Another user's file is passed over: it would be sent with our credentials.
static struct error *load(struct spool *spool)
{
    unlinkat(spool->dir_fd, draft_name, 0);
    scoped(fd_close) int fd = openat(spool->dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return error_from_errno("cannot read the spool %s", spool->path);
    take_fd(&fd);
    for (struct dirent *file; (file = readdir(folder));) {
        enum backend_kind kind;
        struct spool_entry entry = { 0 };
        struct stat status;
        if (!parse_name(file->d_name, &kind, &entry) ||
            fstatat(spool->dir_fd, file->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        spool->next_serial = max_u64(spool->next_serial, entry.serial + 1);
        entry.size = (u64)status.st_size;
        if (S_ISREG(status.st_mode) && status.st_uid == geteuid())
            append(spool, kind, entry);
        else
            log_warning("%s/%s is not a file of this user's, and is left alone", spool->path,
                        file->d_name);
    }
    closedir(folder);
    for (size_t kind = 0; kind < BACKEND_COUNT; kind++)
        vector_sort(&spool->queues[kind].entries, compare_serials);
    return NULL;
}

struct error *spool_open(struct spool *spool, const char *path, const char *destinations,
                         struct drops *drops)
{
    *spool = (struct spool){
        .path = path ? text_copy(path) : NULL,
        .dir_fd = -1,
        .is_default = !path,
        .drops = drops,
    };
    struct error *err = path
                            ? spool_folder_open(path, &spool->dir_fd)
                            : spool_folder_open_default(destinations, &spool->path, &spool->dir_fd);
    return err ? err : load(spool);
}

void spool_close(struct spool *spool)
{
    if (!spool->path)
        return;
    for (size_t kind = 0; kind < BACKEND_COUNT; kind++) {
        struct spool_queue *queue = &spool->queues[kind];
        for (size_t i = queue->first; i < queue->entries.count; i++)
            free(queue->entries.items[i].held);
        vector_free(&queue->entries);
    }
    if (spool->is_default && spool->dir_fd >= 0)
        rmdir(spool->path);
    fd_close(&spool->dir_fd);
    free(take(spool->path));
}

// Of the requests in memory, or else of those on disk. False if there is none to drop.
static bool drop_oldest(struct spool *spool, bool held, const char *reason)
{
    const struct spool_entry *oldest = NULL;
    enum backend_kind oldest_kind = 0;
    size_t oldest_index = 0;
    for (enum backend_kind kind = 0; kind < BACKEND_COUNT; kind++) {
        const struct spool_queue *queue = &spool->queues[kind];
        size_t i = queue->first + queue->first_in_use;
        while (i < queue->entries.count && (queue->entries.items[i].held != NULL) != held)
            i++;
        if (i < queue->entries.count &&
            (!oldest || queue->entries.items[i].serial < oldest->serial)) {
            oldest = &queue->entries.items[i];
            oldest_kind = kind;
            oldest_index = i - queue->first;
        }
    }
    if (oldest)
        drop(spool, oldest_kind, take_at(spool, oldest_kind, oldest_index), reason);
    return oldest;
}

static bool make_room(struct spool *spool, u64 size)
{
    if (size > spool->max_disk_bytes)
        return false;
    while (spool->disk_bytes + size > spool->max_disk_bytes) {
        if (!drop_oldest(spool, false, no_room))
            return false;
    }
    return true;
}

void spool_set_limit(struct spool *spool, u64 max_disk_bytes)
{
    spool->max_disk_bytes = max_disk_bytes;
    make_room(spool, 0);
}

// A file gets its name only when it is whole. It is not synced: its checksum shows what a loss of
// power did to it.
static bool write_file(struct spool *spool, const char *name, struct bytes packed)
{
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    scoped(fd_close) int fd = openat(spool->dir_fd, draft_name, flags, 0600);
    bool written = fd >= 0 && file_write_all(fd, packed) && close(take_fd(&fd)) == 0 &&
                   renameat(spool->dir_fd, draft_name, spool->dir_fd, name) == 0;
    if (!written && !spool->cannot_write)
        log_warning("cannot write to the spool %s, so requests wait in memory: %s", spool->path,
                    strerror(errno));
    if (!written)
        unlinkat(spool->dir_fd, draft_name, 0);
    spool->cannot_write = !written;
    return written;
}

// Moves an entry that is in no queue from memory to the disk, if it can.
static bool save(struct spool *spool, enum backend_kind kind, struct spool_entry *entry)
{
    if (!make_room(spool, disk_size(entry->size)) ||
        !write_file(spool, name_of(kind, *entry).text, (struct bytes){ entry->held, entry->size }))
        return false;
    free(take(entry->held));
    return true;
}

static const char *why_not_saved(const struct spool *spool)
{
    return spool->cannot_write ? "the spool cannot be written" : no_room;
}

void spool_add(struct spool *spool, enum backend_kind kind, const struct request *request)
{
    struct buffer packed = { 0 };
    request_pack(request, &packed);
    struct spool_entry entry = {
        .serial = spool->next_serial++,
        .start_unix_s = request->start_unix_s,
        .samples = request->samples,
        .size = packed.count,
        .held = alloc_resize(packed.items, packed.count, 1),
    };
    save(spool, kind, &entry);
    append(spool, kind, entry);
    while (spool->held_bytes > MAX_HELD_BYTES && drop_oldest(spool, true, why_not_saved(spool)))
        continue;
}

void spool_save_held(struct spool *spool)
{
    for (enum backend_kind kind = 0; kind < BACKEND_COUNT; kind++) {
        struct spool_queue *queue = &spool->queues[kind];
        for (size_t i = 0; i < spool_count(spool, kind);) {
            if (!queue->entries.items[queue->first + i].held) {
                i++;
                continue;
            }
            struct spool_entry entry = take_at(spool, kind, i);
            bool has_room = spool->disk_bytes + disk_size(entry.size) <= spool->max_disk_bytes;
            if (has_room && save(spool, kind, &entry))
                append(spool, kind, entry);
            else
                drop(spool, kind, entry, why_not_saved(spool));
        }
    }
}

size_t spool_count(const struct spool *spool, enum backend_kind kind)
{
    return spool->queues[kind].entries.count - spool->queues[kind].first;
}

struct spool_entry spool_first(const struct spool *spool, enum backend_kind kind)
{
    return spool->queues[kind].entries.items[spool->queues[kind].first];
}

bool spool_read_first(const struct spool *spool, enum backend_kind kind, struct request *out)
{
    struct spool_entry entry = spool_first(spool, kind);
    struct bytes packed = { entry.held, entry.size };
    scoped(buffer_free) struct buffer contents = { 0 };
    if (!entry.held) {
        scoped(fd_close) int fd = openat(spool->dir_fd, name_of(kind, entry).text,
                                         O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 || !file_read_fd(fd, MAX_FILE_SIZE, &contents))
            return false;
        packed = buffer_bytes(&contents);
    }
    out->samples = entry.samples;
    out->start_unix_s = entry.start_unix_s;
    bool intact = request_unpack(packed, out);
    errno = EBADMSG;
    return intact;
}

void spool_remove_first(struct spool *spool, enum backend_kind kind)
{
    discard(spool, kind, take_at(spool, kind, 0));
}

void spool_drop_first(struct spool *spool, enum backend_kind kind, const char *reason)
{
    drop(spool, kind, take_at(spool, kind, 0), reason);
}

void spool_put_first_last(struct spool *spool, enum backend_kind kind)
{
    append(spool, kind, take_at(spool, kind, 0));
}
