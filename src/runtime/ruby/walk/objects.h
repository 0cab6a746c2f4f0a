// Reading Ruby's objects, and the hashes that tell one from a later one at its address.
//
// Each object starts with flags that give its type. The collector changes them when it frees or
// moves the object, so a pointer that has gone stale leads to no object of the wanted type.
#pragma once

#include "runtime/ruby/walk/types.h"
#include "walk/port.h"
#include "walk/struct_copy.h"

enum { RUBY_OBJECT_SIZE = 40 };

// The VM's internal objects have one type, and their kind in further bits.
enum ruby_type {
    RUBY_CLASS = 2,
    RUBY_MODULE = 3,
    RUBY_STRING = 5,
    RUBY_ARRAY = 7,
    RUBY_INTERNAL = 0x1a,
    RUBY_SPECIAL_VARIABLES = RUBY_INTERNAL | 2 << 12,
    RUBY_METHOD_ENTRY = RUBY_INTERNAL | 6 << 12,
    RUBY_ISEQ = RUBY_INTERNAL | 7 << 12,
};

enum {
    RUBY_STRING_ON_HEAP = 1 << 13,
    RUBY_STRING_STATIC = 1 << 30, // Its bytes are a literal of C, like those of "<main>".
    RUBY_ARRAY_EMBEDDED = 1 << 13,
    RUBY_EMBEDDED_DATA = 16, // Where a short array has its contents, and before 3.2 a string.
    RUBY_WIDE_EMBEDDED_TEXT = 24,
};

// Returns its enum ruby_type, or 0 if `value` is no object or cannot be read.
walk_inline u32 ruby_object_read(struct walk_port *port, u64 value, union struct_copy *out)
{
    // Integers, nil and the like are values that no object has as its address.
    if (value & 7 || value <= 8 || !port_read(port, value, out, RUBY_OBJECT_SIZE))
        return 0;
    u32 flags = out->halves[0];
    return flags & ((flags & 0x1f) == RUBY_INTERNAL ? 0xf01f : 0x1f);
}

walk_inline bool ruby_type_is_class(u32 type)
{
    return type == RUBY_CLASS || type == RUBY_MODULE;
}

walk_inline struct code_span ruby_string_text(const struct ruby_layout *layout, u64 address,
                                              const union struct_copy *string)
{
    if (string->words[0] & RUBY_STRING_ON_HEAP)
        return (struct code_span){ string->words[3], string->words[2] };
    if (ruby_has_wide_objects(layout))
        return (struct code_span){ address + RUBY_WIDE_EMBEDDED_TEXT, string->words[2] };
    return (struct code_span){ address + RUBY_EMBEDDED_DATA, string->words[0] >> 14 & 31 };
}

// The address of an item, or 0 if the array is too short.
walk_inline u64 ruby_array_item(const struct ruby_layout *layout, u64 address,
                                const union struct_copy *array, u64 index)
{
    if (!(array->words[0] & RUBY_ARRAY_EMBEDDED))
        return index < array->words[2] ? array->words[4] + 8 * index : 0;
    u64 length = array->words[0] >> 15 & (ruby_has_wide_objects(layout) ? 127 : 3);
    return index < length ? address + RUBY_EMBEDDED_DATA + 8 * index : 0;
}

enum { RUBY_HASHED_WORDS = 8 };

// Of its length and its last bytes. 0 if it is no string. `room` is overwritten.
walk_inline u64 ruby_string_hash(struct walk_port *port, const struct ruby_layout *layout,
                                 u64 address, union struct_copy *room)
{
    if (ruby_object_read(port, address, room) != RUBY_STRING)
        return 0;
    struct code_span text = ruby_string_text(layout, address, room);
    if (text.address + text.size - address <= RUBY_OBJECT_SIZE) {
        u64 hash = hash_word(hash_word(text.size, room->words[2]), room->words[3]);
        return hash_word(hash, room->words[4]) | 1;
    }
    // Such bytes never change. A forked child lacks their page until it has used it.
    u64 literal = RUBY_STRING_ON_HEAP | RUBY_STRING_STATIC;
    if ((room->words[0] & literal) == literal)
        return hash_word(text.size, text.address) | 1;
    for (u32 i = 0; i < RUBY_HASHED_WORDS; i++)
        room->words[i] = 0;
    u8 size = text.size < 8 * RUBY_HASHED_WORDS ? (u8)text.size : 8 * RUBY_HASHED_WORDS;
    if (!port_read(port, text.address + text.size - size, room, size))
        return 0;
    u64 hash = text.size;
    for (u32 i = 0; i < RUBY_HASHED_WORDS; i++)
        hash = hash_word(hash, room->words[i]);
    return hash | 1;
}

// An iseq's path is a string, or a pair of the path as given and the real one, which code from
// eval lacks. This is the best string of them. `room` is overwritten.
walk_inline u64 ruby_path_string(struct walk_port *port, u64 path, union struct_copy *room)
{
    if (ruby_object_read(port, path, room) != RUBY_ARRAY)
        return path;
    return room->words[3] > 8 ? room->words[3] : room->words[2];
}

enum { RUBY_ISEQ_OF_EVAL = 6 };

// From 3.4 on, the code of an eval is labelled <compiled>, and backtraces give it the label of the
// code around it. This is that iseq, or 0.
walk_inline u64 ruby_lender_of_label(const struct ruby_layout *layout,
                                     const union struct_copy *body)
{
    bool lacks_label = layout->series >= 34 && body->halves[0] == RUBY_ISEQ_OF_EVAL;
    return lacks_label ? field_u64(body, layout->body_parent) : 0;
}

// Room for the work of a hash. The caller zeroes `path` whenever the target may have run.
struct ruby_iseq_reader {
    union struct_copy body, object;
    u64 path, path_hash; // Most frames have the path of the one before.
    u64 flags, label;    // The iseq's.
};

// Leaves its body in the reader. 0 if there is no whole iseq at that address.
//
// An iseq has no serial number, and its addresses are reused at once, those of its strings too. So
// only their content tells it from its successor.
walk_inline u64 ruby_iseq_hash(struct ruby_iseq_reader *reader, struct walk_port *port,
                               const struct ruby_layout *layout, u64 address)
{
    const union struct_copy *body = &reader->body;
    if (ruby_object_read(port, address, &reader->object) != RUBY_ISEQ ||
        !port_read(port, field_u64(&reader->object, layout->iseq_body), &reader->body,
                   layout->body_size))
        return 0;
    reader->flags = reader->object.words[0];
    u64 path = field_u64(body, layout->body_path);
    if (!path || path != reader->path) {
        reader->path = path;
        reader->path_hash = ruby_string_hash(
            port, layout, ruby_path_string(port, path, &reader->object), &reader->object);
    }
    reader->label = field_u64(body, layout->body_label);
    u64 lender = ruby_lender_of_label(layout, body);
    if (lender && (!port_read(port, lender + layout->iseq_body, &reader->label, 8) ||
                   !port_read(port, reader->label + layout->body_label, &reader->label, 8)))
        return 0;
    u64 hash = ruby_string_hash(port, layout, reader->label, &reader->object);
    if (!hash || !reader->path_hash)
        return 0;
    hash = hash_word(hash, reader->path_hash);
    hash = hash_word(hash, field_u64(body, layout->body_code));
    hash = hash_word(hash, field_u64(body, layout->body_lines));
    hash = hash_word(hash, field_u64(body, layout->body_ranks));
    hash = hash_word(hash, field_u32(body, layout->body_length));
    hash = hash_word(hash, field_u32(body, layout->body_line_count));
    hash = hash_word(hash, field_u32(body, layout->body_first_line));
    hash = hash_word(hash, field_u32(body, layout->body_last_line));
    return hash_word(hash, field_u32(body, layout->body_column)) | 1;
}
