// The kernel's list of tracepoints, and the uprobes that we add to it. Where tracefs is not
// mounted, root gets a mount that no other process sees.
#pragma once

#include "base/error.h"
#include "base/vector.h"

// An error has the code EPERM if it is for our rights.

// `name` is like "sched:sched_switch".
must_use struct error *tracefs_find(const char *name, u64 *id);

// Defines a tracepoint for the instructions at those offsets in the file. It does nothing until a
// perf event is opened on it. On success the caller owns *name.
must_use struct error *tracefs_add_probe(int file_fd, const u64_vector *file_offsets, char **name,
                                         u64 *id);

// Once its perf events are closed. One that is left behind goes when the next is added.
void tracefs_remove_probe(const char *name);
