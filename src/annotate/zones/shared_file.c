#include "annotate/zones/shared_file.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/scope.h"
#include "stackline/layout.h"

bool zone_file_is_beacon(const struct mapping_event *mapping)
{
    static const char name[] = "/memfd:" ZONE_MEMFD_NAME;
    return strncmp(mapping->path, name, sizeof(name) - 1) == 0;
}

static int open_if_mapped(const char *path, const struct mapping_event *beacon)
{
    scoped(fd_close) int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    bool matches = fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == beacon->inode &&
                   status.st_dev == beacon->device;
    return matches ? take_fd(&fd) : -1;
}

int zone_file_locate(const struct mapping_event *beacon)
{
    char path[96];
    int fd = -1;
    for (int i = 0; i < 2 && fd < 0; i++) {
        snprintf(path, sizeof(path), "/proc/%u/fd/%llu", i ? beacon->tid : beacon->pid,
                 (beacon->file_offset - ZONE_BEACON_OFFSET(0)) / ZONE_HEADER_SIZE);
        fd = open_if_mapped(path, beacon);
    }
    // The program may have closed it. This way is for root alone.
    snprintf(path, sizeof(path), "/proc/%u/map_files/%lx-%lx", beacon->pid, beacon->start,
             beacon->start + beacon->size);
    return fd >= 0 ? fd : open_if_mapped(path, beacon);
}

const char *zone_file_open(struct zone_file *file, int fd)
{
    *file = (struct zone_file){ .fd = -1 };
    struct stat status;
    struct statfs system;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || fstatfs(fd, &system) < 0 ||
        system.f_type != TMPFS_MAGIC)
        return "its file is not in memory";

    // The lock belongs to an open file, so it must not be the program's.
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    scoped(fd_close) int own = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    int seals = own < 0 ? -1 : fcntl(own, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(own, &status) < 0)
        return "its file is not sealed against shrinking";
    size_t size = (size_t)status.st_size;
    if (size <= ZONE_HEADER_SIZE || (size - ZONE_HEADER_SIZE) % (64 * ZONE_PAGE_SIZE) ||
        (size - ZONE_HEADER_SIZE) / ZONE_PAGE_SIZE > ZONE_MAX_PAGES)
        return "its file has a wrong size";
    struct zone_header *header = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, own, 0);
    if (header == MAP_FAILED)
        return "its file cannot be mapped";
    if (header->magic != ZONE_MAGIC || header->version != ZONE_LAYOUT_VERSION) {
        munmap(header, size);
        return "its libstackline is of another version";
    }
    *file = (struct zone_file){
        .fd = take_fd(&own),
        .inode = status.st_ino,
        .header = header,
        .size = size,
        .uses_tsc = header->clock == ZONE_CLOCK_TSC,
        .inner_pid = header->pid,
        .made_ticks = header->made_ticks,
    };
    return NULL;
}

static void clear(struct zone_file *file)
{
    zone_pool_clear(file->fd, file->header,
                    (struct zone_page *)((u8 *)file->header + ZONE_HEADER_SIZE),
                    (u32)((file->size - ZONE_HEADER_SIZE) / ZONE_PAGE_SIZE));
}

bool zone_file_take(struct zone_file *file, const char *address, bool is_patient)
{
    struct zone_header *header = file->header;
    bool is_offered = __atomic_load_n(&header->is_offered, __ATOMIC_ACQUIRE);
    bool is_ours = is_offered && memcmp(header->address, address, ZONE_ADDRESS_SIZE) == 0;
    if ((is_offered && !is_ours && is_patient) || !zone_file_lock(file->fd, F_WRLCK))
        return false;
    u32 session = __atomic_load_n(&header->last_session, __ATOMIC_RELAXED);
    if (!is_ours || !__atomic_load_n(&header->is_offered, __ATOMIC_ACQUIRE)) {
        if (session) // An earlier recorder may have died.
            clear(file);
        session = zone_session_after(session);
        memcpy(header->address, address, ZONE_ADDRESS_SIZE);
        __atomic_store_n(&header->lost, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&header->last_session, session, __ATOMIC_RELAXED);
    }
    file->pool = zone_pool_new(header, file->size, session);
    __atomic_store_n(&header->is_offered, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&header->session, file->pool ? session : 0, __ATOMIC_RELEASE);
    return file->pool != NULL;
}

void zone_file_release(struct zone_file *file)
{
    if (!file->pool)
        return;
    zone_pool_free(take(file->pool));
    clear(file);
    zone_file_lock(file->fd, F_UNLCK);
}

void zone_file_close(struct zone_file *file)
{
    zone_file_release(file);
    if (file->header)
        munmap(take(file->header), file->size);
    fd_close(&file->fd);
}
