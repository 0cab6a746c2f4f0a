// A source of events for the collector: one engine, set up for one target.
#pragma once

#include "base/error.h"

struct collector;
struct event_spec; // In engine/event/event.h.

enum target_kind {
    TARGET_COMMAND, // Our child, which waits to exec. With it, all that it starts.
    TARGET_PROCESS, // With its threads and descendants, present and future.
    TARGET_CGROUP,
    TARGET_SYSTEM,
};

struct target {
    enum target_kind kind;
    u32 pid;
    const char *cgroup;     // Its folder.
    char *const *arguments; // Of a command.
};

// Whose memory the perf engine reads at each sample, which takes the right to trace them.
enum live_reading { READ_NONE, READ_MANAGED, READ_ALL };

struct source_options {
    struct target target;
    u32 rate_hz;
    bool idle;      // Record time off the CPU too.
    bool live;      // The recording is read as it grows, so long waits must be written in pieces.
    bool may_pause; // Threads may be stopped, where nothing else gives their registers.
    enum live_reading live_reading;
    u32 likely_runtimes;             // By its program: a bit for each runtime's id.
    const struct event_spec *events; // They outlive the source.
    size_t event_count;
    int epoll_fd; // The source adds to it, with a `data` of 0, what tells that a drain is due.
};

// All but `close` are called with the collector's lock held.
struct source {
    const char *engine; // It may change when a second engine joins in.
    // Subscribes to the target, tells the collector what is there already, and begins to sample.
    struct error *(*start)(struct source *source, struct collector *collector);
    // Delivers what has happened, and says up to what time that is complete.
    void (*drain)(struct source *source);
    // Takes no more samples. A last drain follows.
    void (*stop)(struct source *source);
    void (*close)(struct source *source);
    // Where it polls, has the next drain know all that this process has done. Otherwise NULL.
    void (*look_at)(struct source *source, u32 pid);
    bool polls;      // The kernel announces nothing to it.
    bool sees_waits; // It records time off the CPU by itself.
    bool sees_ends;  // It tells the collector of each program's memory at its end.
    // NULL unless it `sees_waits`. Before a flush: delivers as open the long waits that it has not
    // delivered yet, or with `again` all.
    void (*note_open_waits)(struct source *source, bool again);

    // For a recording that is cut into intervals. Each may be 0.
    bool calls_for_drains; // Whenever one is urgent, so that they can otherwise be rare.
    // Delivers the waits that have not ended, and returns how many processes its own tables hold.
    u64 (*end_interval)(struct source *source);
    // Has managed code copied again at its next sight.
    void (*resend_code)(struct source *source);
};
