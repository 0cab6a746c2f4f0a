// The line on the terminal that shows a recording's progress.
#pragma once

#include "base/buffer.h"
#include "record/recorder.h"

struct progress_line {
    bool enabled;
    bool visible;
    u64 next_ns;
};

// It shows nothing unless standard error is a terminal.
struct progress_line progress_line_new(bool wanted);
void progress_line_update(struct progress_line *line, const struct recorder_progress *progress);
void progress_line_clear(struct progress_line *line);

// Appends a size like "12.3 kB".
void progress_add_size(struct buffer *out, u64 bytes);
