// Samples threads from outside, with no help from perf events: the heart of the ptrace engine.
//
// One thread of ours does all of it, since the kernel ties a tracee to the thread that attached.
// When that thread ends, however it ends, every tracee goes on as if it had never been traced.
#pragma once

#include "capture/event_queue.h"
#include "capture/source.h"

#define NONBLOCKING_NOTE                                                                     \
    "--nonblocking: a thread that is not paused shows only its Python frames. A stack that " \
    "changed while it was read counts as lost."

struct tracer;

// With `on_request` it samples only the Python processes that it is handed, and reports nothing but
// samples. Otherwise it follows the whole target. SIGCHLD is blocked in the calling thread until
// tracer_free, and must be in all others. On success the caller owns *out.
must_use struct error *tracer_start(const struct source_options *options, bool on_request,
                                    struct event_queue *queue, struct tracer **out);

// Samples that process, for the CPU time from `since_ns` on, until it ends or is taken back.
void tracer_hand_over(struct tracer *tracer, u32 pid, u64 since_ns);
void tracer_take_back(struct tracer *tracer, u32 pid);

// Lets go of every tracee. Accepts NULL.
void tracer_free(struct tracer *tracer);
