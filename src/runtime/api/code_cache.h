// What a runtime remembers of the code that it has named. The spans of a piece of code come only
// with its first sample, so all that later ones need must be kept.
#pragma once

#include "base/map.h"
#include "walk/managed.h"

struct managed_symbol;

// All zeros is an empty one.
struct code_cache {
    struct map codes;
    size_t bytes;
};

// What was added for the frame's id and cookie, or NULL. It lasts until the cache is next changed.
const void *code_cache_find(struct code_cache *cache, const struct managed_frame *frame);

// Takes over `code`, one allocated block of that size. A full cache first drops what is little
// used.
void code_cache_add(struct code_cache *cache, const struct managed_frame *frame, void *code,
                    size_t size);

// The same for a runtime that keeps nothing but a symbol, whose `short_file` is the end of its
// `file`. Returns the copy.
const struct managed_symbol *code_cache_add_symbol(struct code_cache *cache,
                                                   const struct managed_frame *frame,
                                                   const struct managed_symbol *symbol);

// Drops what has not been found since the last call. False if there is too little to bother.
bool code_cache_forget_unused(struct code_cache *cache);

void code_cache_free(struct code_cache *cache);
