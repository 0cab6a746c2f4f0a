#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"

int file_reopen_regular(int handle)
{
    struct stat status;
    if (fstat(handle, &status) < 0)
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
    scoped(fd_close) int handle = openat(dir_fd, path, O_PATH | O_CLOEXEC);
    return handle < 0 ? -1 : file_reopen_regular(handle);
}

int file_search_descriptors(u32 tid, struct descriptor_search search)
{
    enum { MOST_DESCRIPTORS = 1 << 16 };

    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%u/fd", tid);
    DIR *folder = opendir(path);
    if (!folder)
        return -1;
    int found = -1;
    const struct dirent *entry;
    for (u32 seen = 0; found < 0 && seen < MOST_DESCRIPTORS && (entry = readdir(folder)); seen++) {
        ssize_t size = readlinkat(dirfd(folder), entry->d_name, path, sizeof(path) - 1);
        path[size < 0 ? 0 : size] = 0;
        if (size <= 0 || !search.is_wanted(search.context, path))
            continue;
        int fd = file_open_regular(dirfd(folder), entry->d_name);
        found = fd < 0 ? -1 : search.visit(search.context, fd, path);
    }
    closedir(folder);
    return found;
}

bool file_path_of(int fd, char path[static PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, path, PATH_MAX - 1);
    path[size > 0 ? size : 0] = 0;
    return size > 0;
}

u64 file_identity(int fd)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO | STATX_BTIME, &status) < 0 ||
        !S_ISREG(status.stx_mode))
        return 0;
    u64 facts[] = { status.stx_ino, (u64)status.stx_btime.tv_sec, status.stx_btime.tv_nsec };
    return hash_bytes(facts, sizeof(facts));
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
