// Runs a command in two steps, so that it starts only once the recorder is ready, and never starts
// if that fails. The child has the signal state and the limits that we had at launch_prepare.
#pragma once

#include "base/error.h"
#include "collect/command_end.h"

struct heap_injection;

struct launch {
    u32 pid; // 0 if there is no child.
    int channel_fd;
    char *const *arguments;
    struct command_end end; // Once it has been reaped.
};

// `user` and `heap` may be NULL. `streams` is NULL, or the three descriptors that become the
// command's standard ones, with -1 where it inherits ours. The arguments must outlive the launch.
must_use struct error *launch_prepare(struct launch *launch, char *const *arguments,
                                      const char *user, const int *streams,
                                      const struct heap_injection *heap);

// Lets the child exec. If it cannot, *status is 127 or 126, as from a shell.
must_use struct error *launch_release(struct launch *launch, int *status);

// Whether the command has ended, and then its status: 128 + N for signal N.
bool launch_ended(struct launch *launch, int *status);

// Ends a child that was never released, and leaves any other alone.
void launch_close(struct launch *launch);
