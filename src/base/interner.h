// Gives each distinct run of bytes a dense id, and keeps a copy that never moves and has a NUL
// after it. Id 0 is the empty string. All zeros is an interner that holds only that.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

struct interner {
    struct arena arena;
    struct map ids;             // Hash of the text -> id.
    vector(struct bytes) texts; // Item i has id i + 1.
};

u32 interner_add(struct interner *interner, const void *text, size_t size);
u32 interner_add_text(struct interner *interner, const char *text); // NULL counts as "".
struct bytes interner_bytes(const struct interner *interner, u32 id);
const char *interner_text(const struct interner *interner, u32 id);

// These two add it, and return the copy.
static inline const char *interner_keep(struct interner *interner, const void *text, size_t size)
{
    return interner_text(interner, interner_add(interner, text, size));
}

static inline const char *interner_keep_text(struct interner *interner, const char *text)
{
    return interner_text(interner, interner_add_text(interner, text));
}

// One more than the highest id.
u32 interner_count(const struct interner *interner);

void interner_free(struct interner *interner);
