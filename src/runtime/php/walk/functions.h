// Reading a function, and the hash that tells it from a later one at its address.
//
// Each request frees its functions, classes and strings, and the next one puts its own at the very
// same addresses. Nothing has a serial number, so only the content of the names tells.
#pragma once

#include "runtime/php/walk/types.h"
#include "walk/port.h"
#include "walk/struct_copy.h"

// Every other hash is odd.
enum { PHP_HASH_UNREADABLE = 0, PHP_HASH_INVALID = 2 };

enum { PHP_HASHED_WORDS = 8, PHP_KNOWN_NAMES = 16, PHP_TEXT_LIMIT = 4096 };

struct php_string {
    u32 references, type;
    u64 hash; // 0 until something has needed it.
    u64 size;
    u64 start; // Of its text.
};

struct php_function {
    u32 type, flags;
    u64 name, class, file, ops, handler;
    u32 op_count, first_line;
};

struct php_reader {
    struct php_function function;
    u64 text_start; // Of the last string that was hashed.
    u64 word;
    // Of classes and files, which frames share. Forget them whenever the target may have run.
    struct {
        u64 address, hash;
    } known[PHP_KNOWN_NAMES];
    union struct_copy room;
};

walk_inline void php_reader_forget(struct php_reader *reader)
{
    for (u32 i = 0; i < PHP_KNOWN_NAMES; i++)
        reader->known[i].address = 0;
}

// Freeing it overwrites its type.
walk_inline bool php_string_is_valid(const struct php_string *string)
{
    return (string->type & ~0x3f0U) == PHP_TYPE_STRING && string->size < 1 << 20;
}

walk_inline u64 php_string_hash(struct php_reader *reader, struct walk_port *port, u64 address)
{
    if (!address || address & 7)
        return PHP_HASH_INVALID;
    const struct php_string *string =
        port_view(port, PORT_HEAP_STRINGS, address, &reader->room, sizeof(*string));
    if (!string)
        return PHP_HASH_UNREADABLE;
    if (!php_string_is_valid(string))
        return PHP_HASH_INVALID;
    u64 size = string->size;
    reader->text_start = string->start & (size < 8 ? (1ULL << 8 * size) - 1 : ~0ULL);
    u64 hash = hash_word(size, reader->text_start);
    if (size <= 8 || string->hash)
        return hash_word(hash, size <= 8 ? 0 : string->hash) | 1;

    // The name of eval's file has none.
    u8 tail = size < 8 * PHP_HASHED_WORDS ? (u8)size : 8 * PHP_HASHED_WORDS;
    for (u32 i = 0; i < PHP_HASHED_WORDS; i++)
        reader->room.words[i] = 0;
    if (!port_read(port, address + PHP_STRING_TEXT + size - tail, &reader->room, tail))
        return PHP_HASH_UNREADABLE;
    for (u32 i = 0; i < PHP_HASHED_WORDS; i++)
        hash = hash_word(hash, reader->room.words[i]);
    return hash | 1;
}

// Of a file's name, or of a class's.
walk_inline u64 php_shared_hash(struct php_reader *reader, struct walk_port *port, u64 address,
                                bool is_class)
{
    __typeof__(*reader->known) *known = &reader->known[hash_word(0, address) % PHP_KNOWN_NAMES];
    if (address && known->address == address)
        return known->hash;
    known->address = reader->word = address;
    known->hash = is_class && !port_read(port, address + PHP_CLASS_NAME, &reader->word, 8)
                      ? PHP_HASH_UNREADABLE
                      : php_string_hash(reader, port, reader->word);
    return known->hash;
}

// Into `reader->function`. Fields that its type lacks are 0.
walk_inline bool php_function_read(struct php_reader *reader, struct walk_port *port,
                                   const struct php_layout *layout, u64 address)
{
    const union struct_copy *copy =
        port_view(port, PORT_HEAP_CODE, address, &reader->room, layout->function_size);
    if (!copy)
        return false;
    struct php_function *function = &reader->function;
    *function = (struct php_function){ .type = copy->bytes[0],
                                       .flags = field_u32(copy, PHP_FUNCTION_FLAGS),
                                       .name = field_u64(copy, PHP_FUNCTION_NAME) };
    // A file that a method includes runs in that method's class.
    function->class = function->name ? field_u64(copy, PHP_FUNCTION_CLASS) : 0;
    if (function->type == PHP_INTERNAL_FUNCTION) {
        function->handler = field_u64(copy, layout->function_handler);
        return true;
    }
    function->file = field_u64(copy, layout->function_file);
    function->ops = field_u64(copy, layout->function_ops);
    function->op_count = field_u32(copy, layout->function_op_count);
    function->first_line = field_u32(copy, layout->function_first_line);
    return true;
}

walk_inline bool php_function_has_ops(const struct php_function *function)
{
    return function->type == PHP_USER_FUNCTION || function->type == PHP_EVAL_CODE;
}

walk_inline bool php_function_has_op(const struct php_function *function, u64 op)
{
    u64 offset = op - function->ops;
    return offset % PHP_OP_SIZE == 0 && offset / PHP_OP_SIZE < function->op_count;
}

// Of `reader->function`. It leaves the start of the function's name in `text_start`.
walk_inline u64 php_function_hash(struct php_reader *reader, struct walk_port *port)
{
    const struct php_function *function = &reader->function;
    if (!php_function_has_ops(function) && function->type != PHP_INTERNAL_FUNCTION)
        return PHP_HASH_INVALID;
    u64 part =
        php_function_has_ops(function) ? php_shared_hash(reader, port, function->file, false) : 1;
    if (!(part & 1))
        return part;
    u64 hash = hash_word(part, (u64)function->first_line << 8 | function->type);
    part = function->class ? php_shared_hash(reader, port, function->class, true) : 1;
    if (!(part & 1))
        return part;
    hash = hash_word(hash, part);
    reader->text_start = 0;
    part = function->name ? php_string_hash(reader, port, function->name) : 1;
    return part & 1 ? hash_word(hash, part) | 1 : part;
}

// All that can be hashed without following a pointer.
walk_inline u64 php_function_shape(const struct php_function *function)
{
    u64 hash = hash_word(hash_word(function->name, function->class), function->file);
    return hash_word(hash_word(hash, function->ops), function->first_line) | 1;
}

walk_inline void php_note_string(struct walk_port *port, struct code_spans *spans,
                                 struct php_reader *reader, u64 address)
{
    const struct php_string *string = (const struct php_string *)&reader->room;
    if (address && port_read(port, address, &reader->room, sizeof(*string)))
        code_spans_add(spans, address,
                       sizeof(*string) +
                           (string->size < PHP_TEXT_LIMIT ? string->size & ~7ULL : PHP_TEXT_LIMIT));
}

walk_inline void php_code_spans(struct walk_port *port, const struct php_config *config,
                                const struct managed_frame *frame, struct code_spans *out)
{
    _Static_assert(sizeof(struct php_reader) <= sizeof(out->room), "");
    struct php_reader *reader = (struct php_reader *)out->room;
    if (!php_function_read(reader, port, &config->layout, frame->id))
        return;
    const struct php_function *function = &reader->function;
    code_spans_add(out, frame->id, config->layout.function_size);
    php_note_string(port, out, reader, function->name);
    php_note_string(port, out, reader, function->file);
    if (function->class && port_read(port, function->class + PHP_CLASS_NAME, &reader->word, 8)) {
        code_spans_add(out, function->class + PHP_CLASS_NAME, 8);
        php_note_string(port, out, reader, reader->word);
    }
}
