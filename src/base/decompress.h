// Decompresses gzip, zstd and xz as a stream.
#pragma once

#include "base/types.h"

struct decompressor;

// NULL if the bytes start like none of them. They must outlive the result.
struct decompressor *decompressor_new(struct bytes packed);
void decompressor_free(struct decompressor *decompressor);

// Returns less than `size` only where the data ends, or is cut or damaged.
size_t decompressor_read(struct decompressor *decompressor, u8 *out, size_t size);

// Whether the data has turned out to be damaged, so that what was read of it may be wrong.
bool decompressor_met_damage(const struct decompressor *decompressor);
