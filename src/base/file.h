// Whole-file helpers.
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "base/error.h"

// Opens a regular file for reading, and returns -1 with errno set for anything else. It never
// blocks and never opens a device, whatever is at that path. A path that a target chose takes
// root_open_file() instead.
int file_open_regular(int dir_fd, const char *path);

// The same for what an O_PATH descriptor stands for.
int file_reopen_regular(int handle);

// Among the files that a thread has open, those whose path `is_wanted`: `visit` gets a descriptor
// of each, and keeps or closes it. The first that it returns, other than -1, is the result.
struct descriptor_search {
    bool (*is_wanted)(const void *context, const char *path);
    int (*visit)(const void *context, int fd, const char *path);
    const void *context;
};

int file_search_descriptors(u32 tid, struct descriptor_search search);

// The path of an open file, wherever links have led.
bool file_path_of(int fd, char path[static PATH_MAX]);

// A number that stays with a file when it is renamed or written, that a copy does not share, and
// that cannot be known before the file is made. 0 for what is not a regular file.
u64 file_identity(int fd);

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
