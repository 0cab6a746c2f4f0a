// Reads the threads that are blocked, without stopping them.
#include <string.h>

#include "dump/live/internal.h"
#include "target/proc/procfs.h"

enum { BLOCKED_TRIES = 3 };

char reader_read_state(struct thread_capture *capture)
{
    static const char letters[] = "RDTt";
    static const char *const names[] = { "running", "in uninterruptible sleep", "stopped",
                                         "stopped by a debugger" };
    struct procfs_status status;
    if (!procfs_status(capture->tid, &status) || status.state == 'Z' || status.state == 'X')
        return 0;
    const char *letter = strchr(letters, status.state);
    capture->state = letter ? names[letter - letters] : "sleeping";
    capture->is_active = status.state == 'R';
    return status.state;
}

static void start_from_blocked(struct thread_capture *capture, const struct blocked_thread *blocked)
{
    capture->call = blocked->call;
    capture->start = blocked_thread_walk(blocked);
}

static bool read_blocked_once(const struct snapshot *snapshot, struct live_thread *thread)
{
    struct thread_capture *capture = thread->capture;
    if (!blocked_thread_read(capture->tid, &thread->blocked))
        return false;
    capture_clear(capture);
    reader_read_state(capture);
    procfs_read(capture->tid, "stack", &capture->kernel);
    start_from_blocked(capture, &thread->blocked);
    capture_walk_native(snapshot, capture);
    capture_walk_managed(snapshot, capture);
    capture_read_details(snapshot, capture);
    cached_memory_clear(&capture->memory);
    return blocked_thread_has_stayed(capture->tid, &thread->blocked);
}

bool reader_read_blocked(const struct thread_reader *reader, struct live_thread *thread)
{
    for (int i = 0; i < BLOCKED_TRIES; i++) {
        if (read_blocked_once(reader->snapshot, thread)) {
            thread->progress = READ_BLOCKED;
            thread->is_unwound = true;
            return true;
        }
    }
    return false;
}
