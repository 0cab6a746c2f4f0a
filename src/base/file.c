#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/scope.h"
#include "base/text.h"

// Takes `path_fd`, which is an O_PATH descriptor or -1.
static int reopen_regular(int path_fd)
{
    scoped(fd_close) int handle = path_fd;
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    // Through the handle, so that the file cannot be swapped after the check.
    char reopen[32];
    snprintf(reopen, sizeof(reopen), "/proc/self/fd/%d", handle);
    return open(reopen, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int file_open_regular(int dir_fd, const char *path)
{
    return reopen_regular(openat(dir_fd, path, O_PATH | O_CLOEXEC));
}

// Without openat2, the way to stay inside a root is to follow no link at all.
static int walk_without_links(int root_fd, const char *path)
{
    scoped(memory_free) char *parts = text_copy(path);
    scoped(fd_close) int at = openat(root_fd, ".", O_PATH | O_CLOEXEC);
    for (char *rest = parts, *part; at >= 0 && (part = strsep(&rest, "/"));) {
        if (text_equal(part, "..")) {
            errno = EXDEV;
            return -1;
        }
        if (*part) {
            scoped(fd_close) int parent = at;
            at = openat(parent, part, O_PATH | O_CLOEXEC | O_NOFOLLOW);
        }
    }
    return take_fd(&at);
}

int file_open_in_root(int root_fd, const char *path, int flags)
{
    flags |= O_PATH | O_CLOEXEC;
    if (root_fd < 0)
        return reopen_regular(open(path, flags));
    struct open_how how = { .flags = (u64)flags,
                            .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
    int handle = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    if (handle < 0 && (errno == ENOSYS || errno == EPERM))
        handle = walk_without_links(root_fd, path);
    return reopen_regular(handle);
}

bool file_read_fd(int fd, size_t limit, struct buffer *out)
{
    while (limit) {
        vector_reserve(out, out->count + min_u64(limit, 4096));
        ssize_t got = read(fd, out->items + out->count, min_u64(limit, out->capacity - out->count));
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got == 0;
        out->count += (size_t)got;
        limit -= (size_t)got;
    }
    return true;
}

bool file_read(const char *path, size_t limit, struct buffer *out)
{
    scoped(fd_close) int fd = file_open_regular(AT_FDCWD, path);
    return fd >= 0 && file_read_fd(fd, limit, out);
}

bool file_write_all(int fd, struct bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(fd, bytes.data + done, bytes.size - done);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            done += (size_t)written;
    }
    return true;
}

bool file_read_at(int fd, u64 offset, size_t size, struct buffer *out)
{
    vector_reserve(out, out->count + size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, out->items + out->count, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0)
            return false;
        done += (size_t)got;
        out->count += (size_t)got;
    }
    return true;
}

bool file_copy_start(int fd, u64 size, int out_fd)
{
    scoped(buffer_free) struct buffer part = { 0 };
    for (u64 offset = 0; offset < size; offset += part.count) {
        part.count = 0;
        if (!file_read_at(fd, offset, min_u64(size - offset, 1 << 20), &part) ||
            !file_write_all(out_fd, buffer_bytes(&part)))
            return false;
    }
    return true;
}

struct error *file_open_private(int *fd)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    scoped(memory_free) char *path = text_format("%s/stackline-XXXXXX", folder);
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return error_hint(error_from_errno("cannot make a temporary file in %s", folder),
                          "Set TMPDIR to a folder that you may write to.");
    unlink(path);
    return NULL;
}
