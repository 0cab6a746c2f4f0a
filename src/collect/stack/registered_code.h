// Names the generated code that a process has registered for debuggers (runtime/jit/gdb_jit.h).
// That is read from its memory, and so while its sample is handled, not when that is named.
#pragma once

#include "collect/process/process.h"
#include "collect/stack/raw_sample.h"

// 0 if the address is not in such code, or if the process has a perf map or a jitdump.
frame_id registered_code_frame(struct writer *writer, struct process *process,
                               const struct raw_sample *sample, u64 address);
