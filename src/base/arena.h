// Many small allocations that are freed together and never move. All zeros is an empty arena.
#pragma once

#include "base/alloc.h"

struct arena {
    struct arena_block *blocks;
    u8 *next;
    size_t left;
};

// Zeroed, and aligned to 8 bytes.
allocator void *arena_alloc(struct arena *arena, size_t size);

// A copy with a NUL after it.
allocator char *arena_text(struct arena *arena, const void *text, size_t size);

void arena_free(struct arena *arena);
