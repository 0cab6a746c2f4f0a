#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/scope.h"

int file_open_regular(int dir_fd, const char *path)
{
    scoped(fd_close) int handle = openat(dir_fd, path, O_PATH | O_CLOEXEC);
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
