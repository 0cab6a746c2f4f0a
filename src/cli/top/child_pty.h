// What a command prints while we have the screen. The command writes to a pseudo-terminal, so it
// buffers and colours as it would on the real one, and a process of ours copies that to a file.
// Once released, that process writes it all to our standard output and passes on what follows. It
// does so also if we are killed, and lives as long as anything may write, so no writer ever sees an
// error.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct held_output {
    int command_fd; // For the command to write to. Close it once the command has it.
    int file_fd;
    int control_fd;
};

#define HELD_OUTPUT_NONE \
    {                    \
        -1, -1, -1       \
    }

// Call it before any thread starts. Close it after a failure too.
must_use struct error *held_output_open(struct held_output *held);
void held_output_close(struct held_output *held);

// Replaces `out` with the lines in the last `most` bytes, as a terminal would leave them: without
// escape sequences, and without what a carriage return has overwritten.
void held_output_tail(const struct held_output *held, size_t most, struct buffer *out);

// Ends the holding. Returns when all that was printed so far is out, or when `cancel_fd` is
// readable.
void held_output_release(struct held_output *held, int cancel_fd);
