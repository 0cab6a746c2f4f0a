#include "recording/sample_rows.h"

#include "base/map.h"
#include "base/scope.h"

static void recode_addresses(struct rows *rows, bool packs)
{
    if (rows->columns <= SAMPLE_ADDRESS)
        return;
    scoped(map_free) struct map last_by_stack = map_of(u64, u64);
    for (size_t at = 0; at < rows->cells.count; at += rows->columns) {
        u64 *row = rows->cells.items + at;
        if (!row[SAMPLE_ADDRESS] && !last_by_stack.count)
            continue; // A block without addresses costs no look-ups.
        u64 *last = map_insert(&last_by_stack, &row[SAMPLE_STACK], NULL);
        u64 address = packs ? row[SAMPLE_ADDRESS] : *last + (u64)zigzag_decode(row[SAMPLE_ADDRESS]);
        row[SAMPLE_ADDRESS] = packs ? zigzag_encode((s64)(address - *last)) : address;
        *last = address;
    }
}

static void recode_blocks(struct rows *rows, bool packs)
{
    u64 last = 0;
    for (size_t at = SAMPLE_BLOCK; rows->columns > SAMPLE_BLOCK && at < rows->cells.count;
         at += rows->columns) {
        u64 *cell = &rows->cells.items[at];
        u64 block = packs ? *cell : last + (u64)zigzag_decode(*cell);
        *cell = packs ? zigzag_encode((s64)(block - last)) : block;
        last = block;
    }
}

void sample_rows_pack_addresses(struct rows *rows)
{
    recode_addresses(rows, true);
    recode_blocks(rows, true);
}

void sample_rows_unpack_addresses(struct rows *rows)
{
    recode_addresses(rows, false);
    recode_blocks(rows, false);
}
