// The copy on disk of the interval that is under way, which is all that a kill leaves of it.
// recording/history_folder.h says how readers know it.
#pragma once

#include "record/rotation.h"
#include "recording/history_folder.h"

struct partial {
    int fd; // -1 if there is none.
    char *name;
    u64 size; // Of what has been copied.
};

#define PARTIAL_NONE ((struct partial){ .fd = -1 })

// Adds what is new of the interval. After a failure there is no file, and the next call begins
// again.
void partial_extend(struct partial *partial, int folder_fd, const struct interval *interval);

void partial_remove(struct partial *partial, int folder_fd);

// Leaves the file for the next start.
void partial_close(struct partial *partial);

// One that a killed agent has left.
struct leftover {
    int fd;
    const char *name;
    struct time_span span;
    u64 size;
};

// Visits those in the folder, and deletes each one afterwards unless it has been renamed.
void partial_each_leftover(int folder_fd,
                           void (*visit)(void *context, const struct leftover *leftover),
                           void *context);
