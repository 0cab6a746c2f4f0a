// The file that a new recording goes to. It is made without a name and takes its place only
// once recording has begun, so that a failed start leaves an earlier recording as it was.
#pragma once

#include "base/fs/safe_path.h"

struct destination {
    int fd;
    char *path;      // NULL for standard output, a pipe or a device, which cannot be read back.
    char *temporary; // As safe_path_create_beside gives it.
    bool is_placed;  // Or that has been tried.
    struct safe_path place;
};

// The descriptor that "-" or a link like /dev/stdout stands for, or -1.
int destination_standard_stream(const char *path);

// Close it after a failure too.
must_use struct error *destination_open(struct destination *destination, const char *path);

// Gives the file its name. A recording that had that name is kept as NAME.old.
must_use struct error *destination_place(struct destination *destination);

// Fails if the file has lost its name since, as it does to a second recording with the same one.
must_use struct error *destination_check(const struct destination *destination);

// Removes a file that was only a means to an end.
void destination_remove(const struct destination *destination);

// Removes the file if it was never put in place.
void destination_close(struct destination *destination);
