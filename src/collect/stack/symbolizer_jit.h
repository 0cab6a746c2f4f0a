// Names generated code. A JIT may tell of its code long after that has run: V8 buffers its jitdump,
// and the JVM writes its map when it exits. Such an address gets a draft frame at once, which the
// recording replaces when the name is known.
#pragma once

#include "collect/process/process_table.h"
#include "collect/stack/unwind.h"
#include "walk/native_frame.h"

// How many of the frames, innermost first, can be trusted: where the compiler omits frame pointers,
// none beyond the first generated one. `present` is the process's memory.
size_t symbolizer_jit_trusted_frames(struct process_table *table, struct process *process,
                                     struct memory *present, const struct native_stack *stack,
                                     u64 time_ns);

frame_id symbolizer_jit_frame(struct writer *writer, struct process *process, u64 address,
                              u64 time_ns);

// Replaces the drafts whose names have become known. For processes that ended before that time, or
// for all if `finished`, this is the last chance, and notes say what would have given more names.
void symbolizer_jit_settle(struct process_table *table, u64 ended_before_ns, bool finished);
