// Reading the target's strings, dicts and instances. They may change meanwhile, or be no such thing
// at all. A function that returns an address returns 0 on failure, and fails if it is given 0.
#pragma once

#include "base/buffer.h"
#include "runtime/python/offsets.h"
#include "target/memory/memory.h"

struct python_heap {
    const struct python_row *row;
    struct memory *memory;
};

// The word at `offset` in an object.
u64 python_read_field(const struct python_heap *heap, u64 object, s64 offset);

// Reads characters of 1, 2 or 4 bytes each.
bool python_read_units(const struct python_heap *heap, u64 data, u64 width, u32 *out, size_t count);

// Reads up to `limit` of a string's characters, and gives its whole length.
bool python_read_characters(const struct python_heap *heap, u64 string, u32 *out, size_t limit,
                            u64 *length);

// Replaces the contents of `out` with the string in UTF-8. The surrogates that stand for a file
// name's undecodable bytes become those bytes again. Those of 2.7 are taken as they are.
bool python_read_string(const struct python_heap *heap, u64 string, struct buffer *out);

// For a short text in ASCII.
bool python_string_equals(const struct python_heap *heap, u64 string, const char *text);

// The value of a string key. `key_hint` keeps the key's address, which spares the next call a
// search.
u64 python_dict_get(const struct python_heap *heap, u64 dict, const char *key, u64 *key_hint);

// The value of the key with that hash, which for an integer below 2^61 - 1 is the integer.
u64 python_dict_get_by_hash(const struct python_heap *heap, u64 dict, u64 hash);

struct python_item {
    u64 key, value;
};

// Reads up to `limit` of a dict's first items, and returns how many.
size_t python_dict_items(const struct python_heap *heap, u64 dict, struct python_item *out,
                         size_t limit);

// Changes when a key is added to the dict.
u64 python_dict_signature(const struct python_heap *heap, u64 dict);

// An attribute that an instance of a Python class holds itself.
u64 python_attribute(const struct python_heap *heap, u64 object, const char *name, u64 *key_hint);

// The last in the list whose head is at that address.
u64 python_main_interpreter(const struct python_heap *heap, u64 list);

// The dict of a module. `modules` is sys.modules.
u64 python_module_globals(const struct python_heap *heap, u64 modules, const char *name,
                          u64 *key_hint);
