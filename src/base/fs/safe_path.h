// Where a file is to be written: a folder that is held open, and a name in it.
//
// Root often writes in a folder of the target's user, who could put a link, a FIFO or a device
// there. So the path is followed part by part, and root goes through only those of someone whom
// user_credentials_is_trusted(). Working from the held folder leaves nothing to swap afterwards.
#pragma once

#include <sys/stat.h>

#include "base/error.h"

// All zeros is a closed one.
struct safe_path {
    char *path;       // With links followed.
    const char *name; // The end of `path`.
    int folder_fd;
    int handle;         // An O_PATH descriptor of what has that name now, or -1.
    struct stat status; // Of that; all zeros if there is nothing.
};

// Without `follow_last`, a link at the end is itself the place.
must_use struct error *safe_path_find(struct safe_path *place, const char *path, bool follow_last);
void safe_path_close(struct safe_path *place);

// Opens the folder at `path` for reading, by the same rules. It is made with `mode` if it is
// missing, as are those above it. The caller closes *fd.
must_use struct error *safe_path_open_folder(const char *path, mode_t mode, int *fd);

// Whether something is there that is not a regular file, and so cannot be replaced by one.
bool safe_path_is_stream(const struct safe_path *place);

// Opens that for writing, which for a FIFO waits for a reader. -1 with errno set on failure.
int safe_path_open_stream(const struct safe_path *place);

// Whether there is nothing, or a file that we may write. If not, errno is set.
bool safe_path_is_writable(const struct safe_path *place);

// Makes a file in the same folder, for reading and writing. It has no name, and so leaves nothing
// behind even if we are killed, unless the file system needs one: then *name is set, and the caller
// frees it. -1 with errno set on failure.
int safe_path_create_beside(const struct safe_path *place, mode_t mode, char **name);

// Gives such a file the place's name. With `keeps_old`, what had that is kept as NAME.old. False
// with errno set on failure, and *name is then the file's name, if it has one.
must_use bool safe_path_fill(const struct safe_path *place, int fd, char **name, bool keeps_old);

// The path of `name` in that folder. The caller frees it.
char *safe_path_beside(const struct safe_path *place, const char *name);
