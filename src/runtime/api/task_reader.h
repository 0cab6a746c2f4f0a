// Reads the tasks that have stacks of their own, while their process runs on.
//
// They are read through a cache of pages, which are of different moments. A stack that comes of it
// is believed if its like has been seen to hold before. Any other is read again from the present,
// until two readings in a row agree.
#pragma once

#include "runtime/api/tasks.h"
#include "target/memory/cached_memory.h"

enum { TASK_LIMIT = 1 << 22 }; // Of those that are looked for.

enum task_reading {
    READING_NONE, // It is running, has ended, or is the runtime's own.
    READING_BROKEN,
    READING_WHOLE,
};

struct task_reader {
    const struct task_source *source;
    struct task_list *out;
    struct map *trusted; // A map_of(u64, bool) that lasts from look to look.
    const char *noun;    // As in a struct task.
    // Appends the task's frames to `out->frames`, innermost first, and says whose thread it is.
    enum task_reading (*read)(struct task_reader *reader, struct memory *memory, struct task *task);

    u64 detail; // `read` may set it to what else must be of the same moment as the frames.
    u32 stride;
    u32 rereads;
    struct cached_memory fresh;
};

// Where there are more than one look should read, each takes another share. This gives the first
// index of that among `count`; the others follow at steps of `reader->stride`.
size_t task_reader_begin(struct task_reader *reader, size_t count);

void task_reader_end(struct task_reader *reader);

// The present, through a cache that starts empty. It lasts until the next call.
struct memory *task_reader_fresh(struct task_reader *reader);

// Adds the task at that address to the list, if there is one. The result lasts until the next call.
struct task *task_reader_add(struct task_reader *reader, u64 address);
