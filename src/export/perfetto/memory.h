// Memory in a Perfetto trace: counter tracks under each process, and for a memory measure one dump
// of each process's heap, as heapprofd would write it.
#pragma once

#include "analysis/heap_totals.h"
#include "export/common/stack_table.h"
#include "export/encode/output.h"
#include "export/timeline/memory_tracks.h"
#include "export/timeline/tracks.h"

// After the descriptors of the tracks' processes.
void perfetto_write_memory(struct output *out, const struct tracks *tracks,
                           const struct memory_tracks *memory);

// After the call stacks. The tracks and the table must be those of the heap's profile.
void perfetto_write_heap(struct output *out, const struct tracks *tracks,
                         const struct stack_table *table, const struct heap_totals *heap);
