// What the recorder has learnt in reaping its command.
#pragma once

#include "base/types.h"

struct command_end {
    u32 pid; // 0 while it runs.
    bool got_sigkill;
    bool had_children;
    u64 family_peak_bytes; // Of it, and of all descendants that were waited for.
    u64 cpu_ns;            // Its own; 0 if unknown.
};
