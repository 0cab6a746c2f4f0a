// What a command prints while we have the screen. The command writes to a pseudo-terminal, so it
// buffers and colours as it would on the real one, and a process of ours copies that to a file.
// Once released, that process writes it all to our standard output and passes on what follows. It
// does so also if we are killed, and lives as long as anything may write, so no writer ever sees an
// error.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct child_pty {
    int command_fd; // For the command to write to. Close it once the command has it.
    int file_fd;
    int control_fd;
};

#define CHILD_PTY_NONE \
    {                  \
        -1, -1, -1     \
    }

// Call it before any thread starts. Close it after a failure too.
must_use struct error *child_pty_open(struct child_pty *held);
void child_pty_close(struct child_pty *held);

// Replaces `out` with the lines in the last `most` bytes, as a terminal would leave them: without
// escape sequences, and without what a carriage return has overwritten.
void child_pty_tail(const struct child_pty *held, size_t most, struct buffer *out);

// Ends the holding. Returns when all that was printed so far is out, or when `cancel_fd` is
// readable.
void child_pty_release(struct child_pty *held, int cancel_fd);
