// The heap in a recording. A sampled allocation is a typed sample that names a block. What then
// happens to the block is told by heap changes, which have no stack. The end of a process needs no
// row: its own says when it exited or ran another program. The child of a fork begins with no
// blocks, so that the pages which it shares with its parent count once.
#pragma once

#include "recording/model.h"

// Stored in files.
enum heap_op {
    HEAP_OP_UNKNOWN,
    HEAP_FREE,   // Of `block`.
    HEAP_SHRINK, // Only `value` bytes of `block` are left, as after a munmap of a part.
    // The process has begun to exit. What it holds now is what it held at its exit, though an
    // interpreter goes on to free it all.
    HEAP_SHUTDOWN,
    HEAP_LOST_FREES,       // `value` more frees are missing, of blocks from before this time.
    HEAP_LOST_ALLOCATIONS, // `value` more sampled allocations are missing.
    HEAP_OP_COUNT,
};

struct heap_change {
    u64 time_ns;
    u64 block;
    u64 value;
    process_id process;
    u32 op; // enum heap_op
};

enum heap_change_column {
    HEAP_CHANGE_STEP,
    HEAP_CHANGE_PROCESS,
    HEAP_CHANGE_OP,
    HEAP_CHANGE_BLOCK,
    HEAP_CHANGE_VALUE,
};

// The bytes that a sampled block stands for, where the bytes between two samples are exponential
// with that mean: its size over its chance of being chosen.
u64 heap_block_weight(u64 size, u64 mean_interval);

// Takes a sample whose weight is in bytes, and gives it the weight and variance of `measure`.
void heap_block_weigh(struct sample *sample, enum heap_measure measure);

// As --measure spells it.
const char *heap_measure_name(enum heap_measure measure);

static inline bool heap_measure_is_held(enum heap_measure measure)
{
    return measure == HEAP_PEAK || measure == HEAP_LIVE;
}
