// What the files behind repr.h share. A function that returns false has found its object
// unreadable.
#pragma once

#include "runtime/python/inspect/repr.h"

enum { MAX_DEPTH = 6 };

struct show {
    const struct python_heap *heap;
    struct buffer *out;
    size_t end;             // The size of `out` from which on all is left out.
    u64 parents[MAX_DEPTH]; // The containers that are being shown.
    size_t depth;
};

static inline u64 field(const struct show *show, u64 object, u32 offset)
{
    return python_read_field(show->heap, object, offset);
}

static inline bool is_python_2(const struct show *show)
{
    return show->heap->row->minor == PYTHON_2;
}

static inline size_t room(const struct show *show)
{
    return show->end - min_u64(show->end, show->out->count);
}

void show_object(struct show *show, u64 object);

// repr_numbers.c
bool show_bool(struct show *show, u64 object);
bool show_int(struct show *show, u64 object);
bool show_long(struct show *show, u64 object);
bool show_float(struct show *show, u64 object);
// `type` is like "int64". It appends nothing for one that it does not know.
bool show_numpy_scalar(struct show *show, u64 object, const char *type);

// repr_strings.c
bool show_str(struct show *show, u64 object);
bool show_unicode(struct show *show, u64 object);
bool show_bytes(struct show *show, u64 object);

// repr_containers.c
bool show_list(struct show *show, u64 object);
bool show_tuple(struct show *show, u64 object);
bool show_dict(struct show *show, u64 object);
bool show_set(struct show *show, u64 object);
bool show_frozenset(struct show *show, u64 object);
bool show_ordered_dict(struct show *show, u64 object);
bool show_deque(struct show *show, u64 object);
// As the arguments of a call. `names` is a tuple of as many.
bool show_named_tuple(struct show *show, u64 object, u64 names);
