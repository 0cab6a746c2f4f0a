// The line on the terminal that shows a recording's progress.
#pragma once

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
