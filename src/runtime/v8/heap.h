// Reads strings and arrays from V8's heap. The process runs on meanwhile, so each object's type is
// checked, and the caller checks afterwards that what it started from is still there.
#pragma once

#include "base/buffer.h"
#include "runtime/v8/internal.h"
#include "runtime/v8/walk/objects.h"
#include "target/memory/walk_port.h"

struct v8_heap {
    struct walk_port port;
    const struct v8_file *file;
    const struct v8_layout *layout;
    u64 room;
};

typedef vector(u16) utf16_text;

static inline u64 heap_field(struct v8_heap *heap, u64 object, u64 offset)
{
    return v8_field(&heap->port, &heap->room, object + offset, 0);
}

static inline u32 heap_type(struct v8_heap *heap, u64 object)
{
    return v8_type(&heap->port, &heap->room, object);
}

static inline bool heap_is_string(struct v8_heap *heap, u64 object)
{
    return heap_type(heap, object) < heap->file->names.first_nonstring_type;
}

// An item of a FixedArray or the like, made strong if it is weak. 0 beyond its end.
u64 heap_item(struct v8_heap *heap, u64 array, s64 index);

// These append to `out`. They fail for what is no string, or has more than `limit` characters.
bool heap_read_utf16(struct v8_heap *heap, u64 string, u32 limit, utf16_text *out);
bool heap_read_name(struct v8_heap *heap, u64 string, struct buffer *out);

// Appends the contents of a ByteArray. False for any other object.
bool heap_read_bytes(struct v8_heap *heap, u64 array, struct buffer *out);

// Appends memory of that size, within reason.
bool heap_read_range(struct v8_heap *heap, u64 address, u64 size, struct buffer *out);

void utf16_add_as_utf8(struct buffer *out, const u16 *text, size_t count);
