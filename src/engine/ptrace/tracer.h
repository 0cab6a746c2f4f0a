// Samples threads from outside, with no help from perf events: the ptrace engine's last resort.
//
// It learns all from /proc, by looking. Only a stop would give it a running thread's registers, and
// a stop can cut a system call short, so it takes managed frames alone unless it may pause.
//
// One thread of ours does all of it, since the kernel ties a tracee to the thread that attached.
#pragma once

#include "collect/source.h"
#include "engine/event_queue.h"

struct tracer;

// SIGCHLD is blocked in the calling thread until tracer_free, and must be in all others. On success
// the caller owns *out.
must_use struct error *tracer_start(const struct source_options *options, struct event_queue *queue,
                                    struct tracer **out);

// Returns when the queue has the threads and the program that the process has now, or after a
// moment.
void tracer_request_look(struct tracer *tracer, u32 pid);

// Finishes the accounting. Accepts NULL.
void tracer_free(struct tracer *tracer);
