#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 32 * 1024 };

struct arena_block {
    struct arena_block *next;
    u8 data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (!arena->blocks || size > arena->left) {
        arena->left = max_u64(size, BLOCK_SIZE);
        struct arena_block *block = alloc_zeroed(1, sizeof(*block) + arena->left);
        block->next = arena->blocks;
        arena->blocks = block;
        arena->next = block->data;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

char *arena_text(struct arena *arena, const void *text, size_t size)
{
    char *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, text, size) : copy;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){ 0 };
}
