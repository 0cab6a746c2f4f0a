// Which runtimes a target holds or will start, before any sample shows it. One too many slows the
// start. One too few has its walker loaded late, and its samples are stack errors until then. A set
// has a bit for each runtime's id.
#pragma once

#include "collect/source.h"

// Those that the name of its program suggests, or its script's #! line.
u32 runtimes_named_by(const struct target *target);

// Those whose walkers the kernel program should also have from its first sample.
u32 runtimes_to_preload(const struct target *target);

// Whether a running process holds one whose frames are walked.
bool process_hosts_runtime(u32 pid);
