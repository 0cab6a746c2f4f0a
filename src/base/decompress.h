// Decompresses gzip, zstd and xz as a stream.
#pragma once

#include "base/types.h"

struct unpacker;

// NULL if the bytes start like none of them. They must outlive the result.
struct unpacker *unpacker_new(struct bytes packed);
void unpacker_free(struct unpacker *unpacker);

// Returns less than `size` only where the data ends, or is cut or damaged.
size_t unpacker_read(struct unpacker *unpacker, u8 *out, size_t size);

// Whether the data has turned out to be damaged, so that what was read of it may be wrong.
bool unpacker_met_damage(const struct unpacker *unpacker);
