#include "target/proc/mapped_file.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"

// A time in the future comes from another machine's clock, and says nothing.
static bool written_since(const struct stat *status, u64 time_ns)
{
    u64 elapsed_ns = clock_now_ns() - time_ns;
    u64 written_ns = timespec_to_ns(status->st_mtim);
    return clock_read_ns(CLOCK_REALTIME) - written_ns < elapsed_ns;
}

// Overlay and btrfs file systems show stat another device than they show in a mapping, and
// overlays may use the inode number's high bits, so the device counts only where `exact` is set.
bool mapped_file_matches(int fd, const struct mapping_event *mapping, bool exact)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || (u32)status.st_ino != (u32)mapping->inode ||
        (exact && status.st_dev != mapping->device))
        return false;
    long generation = 0;
    return !mapping->inode_generation || status.st_dev != mapping->device ||
           ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
           (u32)generation == (u32)mapping->inode_generation;
}

static int keep_if(int fd, bool keep)
{
    if (!keep)
        fd_close(&fd);
    return fd;
}

// Takes `fd`, which was opened by the mapping's path.
static int keep_if_mapped(int fd, const struct mapping_event *mapping, bool exact)
{
    struct stat status;
    return keep_if(fd, fd >= 0 && mapped_file_matches(fd, mapping, exact) &&
                           fstat(fd, &status) == 0 && !written_since(&status, mapping->time_ns));
}

static bool is_elf(int fd)
{
    char magic[SELFMAG];
    return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

int mapped_file_open(const struct mapping_event *mapping, const struct root *root)
{
    char link[80];
    snprintf(link, sizeof(link), "/proc/%u/map_files/%lx-%lx", mapping->tid, mapping->start,
             mapping->start + mapping->size);
    int fd = file_open_regular(AT_FDCWD, link);
    fd = keep_if(fd, fd >= 0 && mapped_file_matches(fd, mapping, false));
    if (fd < 0) {
        fd = root_open_file(root, mapping->path, 0);
        // A log, such as a jitdump, is written to after it has been mapped.
        fd = is_elf(fd) ? keep_if_mapped(fd, mapping, false)
                        : keep_if(fd, fd >= 0 && mapped_file_matches(fd, mapping, false));
    }
    if (fd < 0)
        fd = keep_if_mapped(root_open_held_file(root, mapping->path), mapping, true);
    if (fd < 0 && root_is_foreign(root))
        fd = keep_if_mapped(root_open_held_file(NULL, mapping->path), mapping, true);
    // Only root may follow the links in map_files, but anyone that of a deleted executable.
    if (fd < 0) {
        snprintf(link, sizeof(link), "/proc/%u/exe", mapping->tid);
        fd = file_open_regular(AT_FDCWD, link);
        fd = keep_if(fd, fd >= 0 && mapped_file_matches(fd, mapping, true));
    }
    return fd;
}
