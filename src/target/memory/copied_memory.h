// Memory that is made of pieces copied out of a target.
#pragma once

#include "base/buffer.h"
#include "target/memory/memory.h"

struct copied_memory {
    struct memory memory;
    struct buffer bytes;
    vector(struct copied_piece) pieces;
};

struct copied_memory copied_memory_new(void);
void copied_memory_add(struct copied_memory *copies, u64 address, struct bytes bytes);
void copied_memory_add_all(struct copied_memory *copies, const struct copied_memory *more);

// Adds as much of the range as a live process lets us read from its start. The result is valid
// until the next change; if it is empty, errno says why.
struct bytes copied_memory_fetch(struct copied_memory *copies, u32 tid, u64 address, size_t size);

// Where the piece that holds an address ends, or 0.
u64 copied_memory_end(const struct copied_memory *copies, u64 address);

void copied_memory_clear(struct copied_memory *copies);
void copied_memory_free(struct copied_memory *copies);
