// Whole-file helpers.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

// Opens a regular file for reading, and returns -1 with errno set for anything else. It never
// blocks and never opens a device, whatever is at that path.
int file_open_regular(int dir_fd, const char *path);

// The same for a path as a process sees it whose root folder is `root_fd` (-1 for ours): no link
// and no ".." leads out of that root. `flags` is 0, or O_NOFOLLOW to refuse a link as the last
// part.
int file_open_in_root(int root_fd, const char *path, int flags);

// Appends what is left to read of `fd`, up to `limit` bytes. False, with errno set, on failure.
bool file_read_fd(int fd, size_t limit, struct buffer *out);

// The same for a regular file (those under /proc count) by its path.
bool file_read(const char *path, size_t limit, struct buffer *out);

// False, with errno set, unless all was written.
must_use bool file_write_all(int fd, struct bytes bytes);

// Appends `size` bytes from `offset` on, and leaves the position of `fd` alone. False, with errno
// set, unless all were there.
must_use bool file_read_at(int fd, u64 offset, size_t size, struct buffer *out);

// Writes the first `size` bytes of `fd` to `out_fd`, in the same way.
must_use bool file_copy_start(int fd, u64 size, int out_fd);

// Makes a file without a name in the temporary folder, for reading and writing.
must_use struct error *file_open_private(int *fd);
