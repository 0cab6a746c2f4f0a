// The agent's folder of recordings. The oldest make room for new ones. Only files that have an
// agent's names (recording/history_folder.h) are ever counted or deleted.
#pragma once

#include "agent/partial.h"

struct history_file {
    struct time_span span;
    u64 disk_bytes;
};

struct history {
    const char *path;
    int fd;                            // Of the folder, which it keeps locked.
    vector(struct history_file) files; // From `first` on, oldest first.
    size_t first;
    u64 disk_bytes;
};

// Makes the folder if it is missing, and fails if another agent has it. `path` is borrowed. Close
// it after a failure too.
must_use struct error *history_open(struct history *history, const char *path);
void history_close(struct history *history);

// What an interval of that size takes on disk, at most.
u64 history_disk_bytes(u64 size);

// Deletes the oldest files until the rest take at most that much.
void history_trim(struct history *history, u64 disk_bytes);

// A reader sees the whole file or none.
must_use struct error *history_add(struct history *history, const struct interval *interval);

// Makes an ordinary member of it, unless the kill came just after its interval had become one.
void history_adopt(struct history *history, const struct leftover *leftover);

static inline size_t history_count(const struct history *history)
{
    return history->files.count - history->first;
}
