// The columns of a block of samples, which the writer, the reader and the compactor share.
#pragma once

#include "recording/chunk.h"

enum sample_column {
    SAMPLE_STEP,
    SAMPLE_THREAD,
    SAMPLE_STACK,
    SAMPLE_CPU,
    SAMPLE_END,
    SAMPLE_MANAGED,
    SAMPLE_GIL,
    SAMPLE_STATE_MATCH,
    SAMPLE_PTHREAD_MATCH,
    SAMPLE_WEIGHT,
    SAMPLE_STATE,
    SAMPLE_WAKER_KIND,
    SAMPLE_WAKER,
    SAMPLE_TASK,
    SAMPLE_SUSPENDED_TASKS,
    SAMPLE_SCOPE,
    SAMPLE_ADDRESS,
    SAMPLE_TYPE,
    SAMPLE_BLOCK,
    SAMPLE_FUTEX = SAMPLE_BLOCK, // In a sample of time.
    // Only typed samples are written with these.
    SAMPLE_BLOCK_SIZE,
    SAMPLE_BLOCK_AGE,
    SAMPLE_COLUMN_COUNT,
};
_Static_assert((int)SAMPLE_COLUMN_COUNT <= (int)ROWS_MAX_COLUMNS, "a reader keeps them all");

// Samples with one stack are at nearly one address. So a file has each address as a step from that
// of the block's last row with the same stack. A heap block's id or a futex's address is a step
// from the row before. These turn both into steps, and back.
void sample_rows_pack_addresses(struct rows *rows);
void sample_rows_unpack_addresses(struct rows *rows);
