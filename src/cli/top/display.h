// The two ways of showing `top`. One of them runs on a thread of its own, and knows of the recorder
// only the file that it writes, so neither a slow terminal nor a full pipe holds up the draining.
#pragma once

#include <stdatomic.h>

#include "cli/top/child_pty.h"
#include "cli/top/table.h"
#include "cli/top/terminal.h"

struct top_display {
    struct top_table table;
    struct terminal terminal;
    struct child_pty output;
    u64 delay_ns;
    int stop_fd; // Readable once the recording is finished.
    atomic_bool command_was_signalled;
};

// Both return when the recording is finished or the user has had enough.
must_use struct error *top_show_screen(struct top_display *display);
must_use struct error *top_show_plain(struct top_display *display);
