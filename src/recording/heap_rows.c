#include "recording/heap_rows.h"

#include <math.h>

#include "base/map.h"

u64 heap_block_weight(u64 size, u64 mean_interval)
{
    double bytes = (double)max_u64(size, 1);
    double chance = -expm1(-bytes / (double)max_u64(mean_interval, 1));
    return (u64)fmin(bytes / chance + 0.5, 0x1p62);
}

double heap_block_lot(u64 block, u32 use)
{
    u64 key[] = { block, use };
    return (double)(hash_bytes(key, sizeof(key)) >> 11) * 0x1p-53;
}

void heap_block_weigh(struct sample *sample, enum heap_measure measure)
{
    sample->block_size = min_u64(sample->block_size ?: 1, sample->weight);
    double bytes = (double)sample->weight, size = (double)sample->block_size;
    sample->variance = bytes * (bytes - size);
    if (measure != HEAP_ALLOCATIONS)
        return;
    // To round to the nearest would count each block with a chance of 0.7 as one, and not as 1.43.
    double blocks = bytes / size, fraction = blocks - floor(blocks);
    sample->weight = (u64)blocks + (heap_block_lot(sample->block, 0) < fraction);
    sample->variance = blocks * (blocks - 1) + fraction * (1 - fraction);
}

const char *heap_measure_name(enum heap_measure measure)
{
    static const char *const names[] = {
        [HEAP_NONE] = "",     [HEAP_ALLOCATED] = "allocated", [HEAP_ALLOCATIONS] = "allocations",
        [HEAP_PEAK] = "peak", [HEAP_LIVE] = "live",
    };
    return names[measure];
}
