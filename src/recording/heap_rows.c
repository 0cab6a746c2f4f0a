#include "recording/heap_rows.h"

#include <math.h>

u64 heap_block_weight(u64 size, u64 mean_interval)
{
    double bytes = (double)max_u64(size, 1);
    double chance = -expm1(-bytes / (double)max_u64(mean_interval, 1));
    return (u64)fmin(bytes / chance + 0.5, 0x1p62);
}

// Multiples of the golden ratio, less their whole part, are spread evenly over any run of ids. A
// hash would be off in the same way in each recording of a program, since its ids are much the
// same.
static double threshold_of(u64 block)
{
    return (double)(block * 0x9e3779b97f4a7c15 >> 11) * 0x1p-53;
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
    sample->weight = (u64)blocks + (threshold_of(sample->block) < fraction);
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
