// Reading a code object: its fingerprint, and where the parts are that name it.
#pragma once

#include "runtime/python/walk/types.h"
#include "walk/port.h"
#include "walk/struct_copy.h"

// The fields of a string that lie together in every version.
struct python_string {
    u64 length;
    u64 hash; // -1 until the interpreter has needed it.
    u64 state;
};

walk_inline bool python_string_read(struct walk_port *port, const struct python_layout *layout,
                                    u64 address, struct python_string *out)
{
    return port_read(port, address + layout->string_length, out, sizeof(*out));
}

enum { PYTHON_STRING_WIDTH = 7, PYTHON_STRING_COMPACT = 8, PYTHON_STRING_ASCII = 16 };

walk_inline u64 python_string_form(const struct python_layout *layout,
                                   const struct python_string *string)
{
    return layout->has_byte_strings ? 1 | PYTHON_STRING_COMPACT | PYTHON_STRING_ASCII
                                    : string->state >> (layout->string_kind_shift & 31);
}

// Bytes per character.
walk_inline u64 python_string_width(const struct python_layout *layout,
                                    const struct python_string *string)
{
    return python_string_form(layout, string) & PYTHON_STRING_WIDTH;
}

// Whether the characters follow the header. Those of a subclass's instance do not.
walk_inline bool python_string_is_compact(const struct python_layout *layout,
                                          const struct python_string *string)
{
    return python_string_form(layout, string) & PYTHON_STRING_COMPACT;
}

walk_inline u64 python_string_header_size(const struct python_layout *layout,
                                          const struct python_string *string)
{
    bool ascii = python_string_form(layout, string) & PYTHON_STRING_ASCII;
    return ascii ? layout->string_ascii_data : layout->string_data;
}

enum { PYTHON_HASHED_WORDS = 16 };

// Room for the work of a fingerprint. The caller zeroes `files[].address` for each new moment.
struct python_code_reader {
    union struct_copy code;
    u64 text[PYTHON_HASHED_WORDS];
    u64 trusts_versions; // No number can have been another code object's.
    struct python_file_hash {
        u64 address;
        u64 hash;
    } files[8];
};

// Of a text's last characters. It starts at a word, and its block of memory ends at one.
walk_shared u64 python_text_hash(struct python_code_reader *reader, struct walk_port *port,
                                 u64 start, u64 size)
{
    if (!reader || !port)
        return 0;
    u64 hash = size;
    u64 count = (size + 7) / 8;
    if (count > PYTHON_HASHED_WORDS) {
        start += 8 * (count - PYTHON_HASHED_WORDS);
        count = PYTHON_HASHED_WORDS;
    }
    const u64 *words = port_view(port, PORT_HEAP_STRINGS, start, reader->text, 8 * (u32)count);
    if (!words || !count)
        return hash;
    hash = hash_word(hash, words[(count - 1) % PYTHON_HASHED_WORDS] << 8 * (-size & 7));
    for (u64 i = 0; i < PYTHON_HASHED_WORDS - 1 && i + 1 < count; i++)
        hash = hash_word(hash, words[i]);
    return hash;
}

// A hash of the content: the interpreter's own if it has one, or else one of the last characters.
walk_inline u64 python_string_hash(struct python_code_reader *reader, struct walk_port *port,
                                   const struct python_layout *layout, u64 address)
{
    const struct python_string *string = port_view(
        port, PORT_HEAP_STRINGS, address + layout->string_length, reader->text, sizeof(*string));
    if (!string)
        return 0;
    if (string->hash != ~0ULL || !python_string_is_compact(layout, string))
        return hash_word(string->hash, string->length);
    u64 start = python_string_header_size(layout, string);
    return python_text_hash(reader, port, address + (start & ~7ULL),
                            (start & 7) + string->length * python_string_width(layout, string));
}

// A program that refers to the code type has its own copy of it, at an address other than the
// library's, so the name has the last word.
walk_inline bool python_code_has_type(struct python_code_reader *reader, struct walk_port *port,
                                      const struct python_layout *layout,
                                      const union struct_copy *code, u64 *known_type)
{
    u64 type = field_u64(code, layout->object_type);
    if (type && type == *known_type)
        return true;
    u64 *word = reader->text;
    if (!port_read(port, type + layout->type_name, word, 8) || !port_read(port, *word, word, 8) ||
        (*word & 0xffffffffff) != ('c' | 'o' << 8 | 'd' << 16 | 'e' << 24))
        return false;
    *known_type = type;
    return true;
}

// A freed object keeps its type. In place of its reference count it has 0, or a pointer to the next
// free block of its pool.
walk_inline bool python_code_is_freed(const union struct_copy *code,
                                      const struct python_layout *layout, u64 address)
{
    u64 count = code->words[0];
    return !layout->free_threaded && (count == 0 || (count ^ address) < 0x4000);
}

enum { PYTHON_COOKIE_HAS_VERSION = 1 };

// Addresses are reused at once, those of its strings too, so without a version number only their
// content tells a code object from its successor.
walk_inline u64 python_code_fingerprint(struct python_code_reader *reader, struct walk_port *port,
                                        const struct python_layout *layout,
                                        const union struct_copy *code)
{
    u64 name = field_u64(code, layout->code_name);
    u64 file = field_u64(code, layout->code_file);
    u64 hash = hash_word(name, field_u32(code, layout->code_first_line));
    hash = hash_word(hash, field_u64(code, layout->code_lines));
    hash = hash_word(hash, field_u64(code, layout->object_length));
    hash = hash_word(hash, file);
    u32 version = field_u32(code, layout->code_version);
    if (reader->trusts_versions && version)
        return hash_word(hash, version) | PYTHON_COOKIE_HAS_VERSION;

    hash = hash_word(hash, python_string_hash(reader, port, layout, name));
    struct python_file_hash *known = &reader->files[hash_word(0, file) & 7];
    if (known->address != file) {
        known->address = file;
        known->hash = python_string_hash(reader, port, layout, file);
    }
    return hash_word(hash, known->hash) & ~(u64)PYTHON_COOKIE_HAS_VERSION;
}

walk_inline void python_add_string_span(struct walk_port *port, const struct python_layout *layout,
                                        u64 slot, struct code_spans *out)
{
    u64 address = 0;
    struct python_string string;
    if (!port_read(port, slot, &address, 8) || !python_string_read(port, layout, address, &string))
        return;
    u64 size = python_string_header_size(layout, &string);
    if (python_string_is_compact(layout, &string))
        size = (size + string.length * python_string_width(layout, &string) + 7) & ~7ULL;
    code_spans_add(out, address, size);
}

walk_inline void python_code_spans(struct walk_port *port, const struct python_config *process,
                                   const struct managed_frame *frame, struct code_spans *out)
{
    const struct python_layout *layout = &process->layout;
    code_spans_add(out, frame->id, layout->code_size);
    python_add_string_span(port, layout, frame->id + layout->code_name, out);
    python_add_string_span(port, layout, frame->id + layout->code_file, out);
    u64 lines = 0, size = 0;
    if (port_read(port, frame->id + layout->code_lines, &lines, 8) &&
        port_read(port, lines + layout->object_length, &size, 8))
        code_spans_add(out, lines, layout->bytes_data + size);
}
