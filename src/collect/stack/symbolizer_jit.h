// Names generated code. A JIT may tell of its code long after that has run: V8 buffers its jitdump,
// and the JVM writes its map when it exits. Such an address gets a draft frame at once, which the
// recording replaces when the name is known.
#pragma once

#include "collect/process/process_table.h"

// Code that `is_compiled` needs no name, since managed frames say what it runs.
frame_id symbolizer_jit_frame(struct writer *writer, struct process *process, u64 address,
                              u64 time_ns, bool is_compiled);

// Replaces the drafts whose names have become known. For processes that ended before that time, or
// for all if `finished`, this is the last chance, and notes say what would have given more names.
void symbolizer_jit_settle(struct process_table *table, u64 ended_before_ns, bool finished);
