#include "runtime/python/objects.h"

#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/python/walk/code.h"
#include "target/memory/walk_port.h"

enum { MAX_STRING_LENGTH = 4096, MAX_ENTRIES = 1 << 16, MAX_PROBES = 64, MAX_INTERPRETERS = 64 };
enum { TYPE_INLINE_VALUES = 4, TYPE_MANAGED_DICT = 16 };

u64 python_read_field(const struct python_heap *heap, u64 object, s64 offset)
{
    u64 word;
    return object && memory_read(heap->memory, object + (u64)offset, &word, 8) ? word : 0;
}

bool python_read_units(const struct python_heap *heap, u64 data, u64 width, u32 *out, size_t count)
{
    if (count && !memory_read(heap->memory, data, out, count * width))
        return false;
    // Widened in place, and so from the end.
    for (size_t i = count; i--;) {
        struct cursor in = cursor_over((struct bytes){ (const u8 *)out + i * width, width });
        out[i] = (u32)cursor_uint(&in, width);
        if (out[i] > 0x10ffff)
            return false;
    }
    return true;
}

bool python_read_characters(const struct python_heap *heap, u64 string, u32 *out, size_t limit,
                            u64 *length)
{
    const struct python_layout *layout = &heap->row->layout;
    struct walk_port port = { .memory = heap->memory };
    struct python_string header;
    if (!string || !python_string_read(&port, layout, string, &header))
        return false;
    u64 width = python_string_width(layout, &header);
    if (width != 1 && width != 2 && width != 4)
        return false;
    u64 data = python_string_is_compact(layout, &header)
                   ? string + python_string_header_size(layout, &header)
                   : python_read_field(heap, string, layout->string_data);
    *length = header.length;
    return python_read_units(heap, data, width, out, min_u64(header.length, limit));
}

bool python_read_string(const struct python_heap *heap, u64 string, struct buffer *out)
{
    u32 characters[MAX_STRING_LENGTH - 32]; // What a span holds, less the header.
    u64 length;
    if (!python_read_characters(heap, string, characters, array_count(characters), &length))
        return false;

    out->count = 0;
    for (size_t i = 0; i < min_u64(length, array_count(characters)); i++) {
        u32 character = characters[i];
        if ((character >= 0xdc80 && character <= 0xdcff) ||
            (character && heap->row->layout.has_byte_strings))
            buffer_add_byte(out, (u8)character);
        else if (!character || (character >= 0xd800 && character <= 0xdfff))
            text_add_code_point(out, 0xfffd);
        else
            text_add_code_point(out, character);
    }
    if (length > array_count(characters))
        buffer_add_text(out, "...");
    return true;
}

bool python_string_equals(const struct python_heap *heap, u64 string, const char *text)
{
    const struct python_layout *layout = &heap->row->layout;
    size_t length = strlen(text);
    char found[32];
    return length <= sizeof(found) &&
           python_read_field(heap, string, layout->string_length) == length &&
           memory_read(heap->memory, string + layout->string_ascii_data, found, length) &&
           !memcmp(found, text, length);
}

// A dict's keys: a hash table of indices, and then the entries. Those end in a key and a value.
// Before 3.6 the entries are themselves the hash table, and `index_size` is 0.
struct keys {
    u64 indices, slot_count, index_size;
    u64 entries, entry_count, entry_words;
};

static bool slots_as_entries(u64 table, u64 count, struct keys *out)
{
    *out = (struct keys){
        .slot_count = count, .entries = table, .entry_count = count, .entry_words = 3
    };
    return table && count;
}

static bool read_keys(const struct python_heap *heap, u64 address, struct keys *out)
{
    const struct python_row *row = heap->row;
    union struct_copy copy;
    if (!address || !memory_read(heap->memory, address, &copy, row->keys_indices))
        return false;
    if (!row->keys_count)
        return slots_as_entries(address + row->keys_indices, field_u64(&copy, (u8)row->keys_size),
                                out);
    u64 slots = row->keys_kind ? 1ULL << (copy.bytes[row->keys_size] & 63)
                               : field_u64(&copy, (u8)row->keys_size);
    *out = (struct keys){
        .indices = address + row->keys_indices,
        .slot_count = slots,
        .index_size = slots <= 0xff     ? 1
                      : slots <= 0xffff ? 2
                                        : 4,
        .entry_count = field_u64(&copy, (u8)row->keys_count),
        .entry_words = row->keys_kind && copy.bytes[row->keys_kind] ? 2 : 3,
    };
    out->entries = out->indices + slots * out->index_size;
    return out->entry_count && out->entry_count <= slots;
}

static bool read_dict_keys(const struct python_heap *heap, u64 dict, struct keys *out)
{
    u64 keys = python_read_field(heap, dict, heap->row->dict_keys);
    if (heap->row->dict_mask)
        return slots_as_entries(keys, python_read_field(heap, dict, heap->row->dict_mask) + 1, out);
    return read_keys(heap, keys, out);
}

// 0 unless they are kept apart from the keys.
static u64 dict_values(const struct python_heap *heap, u64 dict)
{
    return heap->row->dict_values ? python_read_field(heap, dict, heap->row->dict_values) : 0;
}

// The hash of a string differs from run to run, so this goes through the entries.
static u64 keys_get(const struct python_heap *heap, struct keys keys, u64 values, const char *key,
                    u64 *key_hint)
{
    if (keys.entry_count > MAX_ENTRIES)
        return 0;
    scoped(memory_free) u64 *words = alloc_zeroed(keys.entry_count * keys.entry_words, 8);
    if (!memory_read(heap->memory, keys.entries, words, keys.entry_count * keys.entry_words * 8))
        return 0;
    for (int only_hint = 1; only_hint >= 0; only_hint--) {
        for (u64 i = 0; i < keys.entry_count; i++) {
            const u64 *pair = &words[(i + 1) * keys.entry_words - 2];
            if ((only_hint && pair[0] != *key_hint) || !python_string_equals(heap, pair[0], key))
                continue;
            *key_hint = pair[0];
            return values ? python_read_field(heap, values, (s64)(heap->row->values_items + 8 * i))
                          : pair[1];
        }
    }
    return 0;
}

u64 python_dict_get(const struct python_heap *heap, u64 dict, const char *key, u64 *key_hint)
{
    struct keys keys;
    return read_dict_keys(heap, dict, &keys)
               ? keys_get(heap, keys, dict_values(heap, dict), key, key_hint)
               : 0;
}

// An entry that was removed keeps its hash, and has no value.
static u64 slots_get_by_hash(const struct python_heap *heap, const struct keys *keys, u64 hash)
{
    u64 slot = hash, perturbation = hash;
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        slot &= keys->slot_count - 1;
        u64 entry[3];
        if (!memory_read(heap->memory, keys->entries + slot * sizeof(entry), entry,
                         sizeof(entry)) ||
            !entry[1])
            return 0;
        if (entry[0] == hash && entry[2])
            return entry[2];
        slot = 5 * slot + perturbation + 1;
        perturbation >>= 5;
    }
    return 0;
}

u64 python_dict_get_by_hash(const struct python_heap *heap, u64 dict, u64 hash)
{
    struct keys keys;
    if (!read_dict_keys(heap, dict, &keys) || keys.entry_words != 3)
        return 0;
    if (!keys.index_size)
        return slots_get_by_hash(heap, &keys, hash);
    u64 empty = (1ULL << 8 * keys.index_size) - 1;
    u64 slot = hash, perturbation = hash;
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        slot &= keys.slot_count - 1;
        u64 index = 0, entry[3];
        if (!memory_read(heap->memory, keys.indices + slot * keys.index_size, &index,
                         keys.index_size) ||
            index == empty)
            return 0;
        if (index < keys.entry_count &&
            memory_read(heap->memory, keys.entries + index * sizeof(entry), entry, sizeof(entry)) &&
            entry[0] == hash)
            return entry[2];
        perturbation >>= 5;
        slot = 5 * slot + perturbation + 1;
    }
    return 0;
}

size_t python_dict_items(const struct python_heap *heap, u64 dict, struct python_item *out,
                         size_t limit)
{
    struct keys keys;
    if (!read_dict_keys(heap, dict, &keys))
        return 0;
    u64 values = dict_values(heap, dict);
    size_t count = 0;
    for (u64 i = 0; i < min_u64(keys.entry_count, MAX_ENTRIES) && count < limit; i++) {
        struct python_item *item = &out[count];
        u64 pair = keys.entries + ((i + 1) * keys.entry_words - 2) * 8;
        if (!memory_read(heap->memory, pair, item, sizeof(*item)))
            break;
        if (values)
            item->value = python_read_field(heap, values, (s64)(heap->row->values_items + 8 * i));
        count += item->key && item->value;
    }
    return count;
}

u64 python_dict_signature(const struct python_heap *heap, u64 dict)
{
    u64 keys = python_read_field(heap, dict, heap->row->dict_keys);
    return hash_word(keys, heap->row->keys_count
                               ? python_read_field(heap, keys, heap->row->keys_count)
                               : python_read_field(heap, dict, heap->row->inside.dict_used));
}

// Of an int or a tuple, whose dict lies after its items. `offset` counts from there.
static s64 offset_after_items(const struct python_heap *heap, u64 object, u64 type, s64 offset)
{
    const struct python_row *row = heap->row;
    u64 length = python_read_field(heap, object, row->layout.object_length);
    u64 size =
        python_read_field(heap, type, row->type_size) +
        ((s64)length < 0 ? -length : length) * python_read_field(heap, type, row->type_size + 8);
    return (s64)(((size + 7) & ~7ULL) + (u64)offset);
}

// From 3.11 an instance has no dict until one is asked for, but only values for its type's keys.
u64 python_attribute(const struct python_heap *heap, u64 object, const char *name, u64 *key_hint)
{
    const struct python_row *row = heap->row;
    u64 type = python_read_field(heap, object, row->layout.object_type);
    u64 flags = row->managed_dict ? python_read_field(heap, type, row->type_flags) : 0;
    s64 dict_offset = flags & TYPE_MANAGED_DICT
                          ? row->managed_dict
                          : (s64)python_read_field(heap, type, row->type_dict_offset);
    if (dict_offset < 0 && !(flags & TYPE_MANAGED_DICT))
        dict_offset = offset_after_items(heap, object, type, dict_offset);
    u64 dict = dict_offset ? python_read_field(heap, object, dict_offset) : 0;
    if (dict && !(dict & 1))
        return python_dict_get(heap, dict, name, key_hint);
    if (!(flags & TYPE_MANAGED_DICT))
        return 0;

    u64 values = 0;
    if (row->minor == 11)
        values = python_read_field(heap, object, dict_offset - 8);
    else if (row->minor == 12)
        values = dict ? dict + 1 : 0;
    else if (flags & TYPE_INLINE_VALUES)
        values = object + python_read_field(heap, type, row->type_size);
    struct keys keys;
    if (!values || !read_keys(heap, python_read_field(heap, type, row->type_shared_keys), &keys))
        return 0;
    return keys_get(heap, keys, values, name, key_hint);
}

u64 python_main_interpreter(const struct python_heap *heap, u64 list)
{
    u64 last = 0, next = python_read_field(heap, list, 0);
    for (int i = 0; next && i < MAX_INTERPRETERS; i++) {
        last = next;
        next = python_read_field(heap, last, heap->row->layout.interpreter_next);
    }
    return last;
}

u64 python_module_globals(const struct python_heap *heap, u64 modules, const char *name,
                          u64 *key_hint)
{
    return python_read_field(heap, python_dict_get(heap, modules, name, key_hint),
                             heap->row->object_size);
}
