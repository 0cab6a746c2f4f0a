// Keeps bytes readable for as long as a recording is open, without keeping them in memory. They are
// in mapped files, whose pages can be given back and return by themselves when next read. What has
// no file of its own goes into a temporary one; if there is no room for that, it stays on the heap.
#pragma once

#include "base/vector.h"

// All zeros is an empty one.
struct spill_file {
    vector(struct bytes) files;    // Mapped.
    vector(struct bytes) segments; // Mappings of the temporary file, in its order.
    vector(void *) blocks;         // On the heap.
    size_t heap_size;
    bool has_file, is_full;
    int fd;
    u64 segment_offset, end_offset; // In the temporary file: of the last segment, and of its use.
};

// A copy, aligned to 8 bytes.
void *spill_file_keep(struct spill_file *spill_file, const void *data, size_t size);

// Maps a file of that size. NULL if it cannot, or if too many are mapped already.
const u8 *spill_file_map(struct spill_file *spill_file, int fd, size_t size);

// Gives back the pages of what spill_file_keep returned, and of its neighbours.
void spill_file_release(const struct spill_file *spill_file, const void *kept);

// The same for any part of what spill_file_map returned.
void spill_file_release_mapped(struct bytes mapped);

void spill_file_free(struct spill_file *spill_file);
