#include "export/timeline/lane_packer.h"

enum { SEARCHED_ROWS = 32 };

u32 lane_packer_place(struct lane_packer *packer, u64 start_ns, u64 end_ns)
{
    u64_vector *ends = &packer->ends;
    size_t row = 0;
    while (row < min_u64(ends->count, SEARCHED_ROWS) && ends->items[row] > start_ns)
        row++;
    if (row == SEARCHED_ROWS && row < ends->count) { // The others are tried in turn, one each time.
        row += packer->next++ % (ends->count - SEARCHED_ROWS);
        if (ends->items[row] > start_ns)
            row = ends->count;
    }
    if (row == ends->count)
        vector_push(ends, 0);
    ends->items[row] = end_ns;
    return (u32)row;
}

void lane_packer_free(struct lane_packer *packer)
{
    vector_free(&packer->ends);
}
