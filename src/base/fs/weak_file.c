#include "base/fs/weak_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

enum { LINK_SIZE = 80 };

struct weak_file {
    const struct root *root;
    char *path; // As the kernel gives it.
    u64 device, identity;
    u32 writer_pid; // Of a log, while it may have the file open.
    int held_fd;
};

struct weak_file *weak_file_new(int fd, const struct root *root)
{
    char path[PATH_MAX];
    file_path_of(fd, path);
    struct stat status = { 0 };
    fstat(fd, &status);
    struct weak_file *file = alloc_new(struct weak_file);
    *file = (struct weak_file){ root, text_copy(path), status.st_dev, file_identity(fd), 0, -1 };
    return file;
}

static int duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static bool has_name(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink;
}

struct weak_file *weak_file_new_log(int fd, const struct root *root, u32 pid)
{
    struct weak_file *file = weak_file_new(fd, root);
    file->writer_pid = pid;
    if (root_may_hold(root, fd) || root_is_container(root) || !has_name(fd))
        file->held_fd = duplicate(fd);
    return file;
}

void weak_file_free(struct weak_file *file)
{
    if (!file)
        return;
    fd_close(&file->held_fd);
    free(file->path);
    free(file);
}

// Takes `fd`, which may be -1.
static int keep_if_same(const struct weak_file *file, int fd)
{
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) < 0 || status.st_dev != file->device ||
                    file_identity(fd) != file->identity))
        fd_close(&fd);
    return fd;
}

static const char *mapping_link(struct file_mapper mapper, char link[static LINK_SIZE])
{
    snprintf(link, LINK_SIZE, "/proc/%u/map_files/%lx-%lx", mapper.pid, mapper.start, mapper.end);
    return link;
}

bool file_mapper_is_alive(struct file_mapper mapper)
{
    char link[LINK_SIZE];
    struct stat status;
    return lstat(mapping_link(mapper, link), &status) == 0;
}

// Only root may follow the links in map_files, but anyone that of an executable.
static int open_mapped(const struct weak_file *file, struct file_mapper mapper)
{
    char link[LINK_SIZE];
    int fd = keep_if_same(file, file_open_regular(AT_FDCWD, mapping_link(mapper, link)));
    snprintf(link, sizeof(link), "/proc/%u/exe", mapper.pid);
    return fd >= 0 ? fd : keep_if_same(file, file_open_regular(AT_FDCWD, link));
}

// A deleted file has a remark after its path.
static bool has_its_path(const void *file, const char *path)
{
    return text_starts_with(path, ((const struct weak_file *)file)->path);
}

static int keep_if_written(const void *file, int fd, const char *path)
{
    return keep_if_same(file, fd);
}

int weak_file_open(struct weak_file *file, struct file_mapper mapper)
{
    if (file->held_fd >= 0)
        return duplicate(file->held_fd);
    int fd = keep_if_same(file, root_reopen_file(file->root, file->path));
    if (fd < 0 && root_is_foreign(file->root))
        fd = keep_if_same(file, root_reopen_file(NULL, file->path));
    if (fd < 0 && mapper.pid)
        fd = open_mapped(file, mapper);
    if (fd < 0 && file->writer_pid) {
        fd = file_search_descriptors(
            file->writer_pid, (struct descriptor_search){ has_its_path, keep_if_written, file });
        file->writer_pid = 0;
        file->held_fd = fd < 0 ? -1 : duplicate(fd);
    }
    return fd;
}
