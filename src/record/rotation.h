// Cuts one running recording into intervals, each a whole recording of its own. Every sample is in
// exactly one of them, and each begins where the one before has ended.
//
// It takes the place of the recorder's writing thread. An interval is written into memory, so a
// slow or full disk never holds up the collector.
#pragma once

#include "collect/collector_intervals.h"
#include "collect/source.h"
#include "engine/off_cpu_poller.h"

struct interval {
    int fd; // The recording. Valid during the call that it is passed to.
    u64 size;
    u64 start_unix_ns, duration_ns;
    u64 samples;
    struct losses losses;
    struct collector_census census; // At its end.
    u64 kernel_processes;           // Entries in the engine's own table of them.
    // NULL unless it has sampled blocks and another interval has begun, whose samples wait for the
    // end of the call.
    struct collector *collector;
};

struct rotation_options {
    u64 interval_ns; // 0 for a single recording.
    // Is called on another thread, without the collector's lock; for the last one, on the caller's.
    void (*on_interval)(void *context, const struct interval *interval);
    // The same after each flush, with the `fd`, `size` and start of what there is so far. No two
    // calls overlap.
    void (*on_flush)(void *context, const struct interval *interval);
    void *context;
};

struct rotation;

// On success the caller owns *out, and the first interval is to be written to *fd.
must_use struct error *rotation_open(const struct rotation_options *options, struct rotation **out,
                                     int *fd);
void rotation_close(struct rotation *rotation);

// All three must outlive the rotation. It moves the session's start on, under the collector's lock.
must_use struct error *rotation_start(struct rotation *rotation, struct collector *collector,
                                      struct source *source, struct session *session);

// Call it after each drain, with the lock held. Returns when the next drain should be at the
// latest.
u64 rotation_step(struct rotation *rotation, struct off_cpu_poller *poller);

// Whether an interval could not be written. Needs the lock.
bool rotation_has_failed(const struct rotation *rotation);

// Ends the last interval, after the last drain and without the lock.
must_use struct error *rotation_finish(struct rotation *rotation);
