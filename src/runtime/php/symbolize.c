// Names a frame: like "Shop\Cart::total", with its file and line.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/source_revision.h"
#include "runtime/php/internal.h"
#include "runtime/php/walk/functions.h"
#include "target/memory/walk_port.h"

// Appends it up to its first NUL, after which an anonymous class has its file.
static bool add_string(struct memory *memory, u64 address, struct buffer *out)
{
    struct php_string string;
    char text[PHP_TEXT_LIMIT];
    if (!memory_read(memory, address, &string, sizeof(string)) || !php_string_is_valid(&string))
        return false;
    size_t size = min_u64(string.size, sizeof(text));
    if (size && !memory_read(memory, address + PHP_STRING_TEXT, text, size))
        return false;
    buffer_add(out, text, strnlen(text, size));
    return true;
}

static bool add_name(struct memory *memory, const struct php_function *function, struct buffer *out)
{
    if (!function->name) {
        buffer_add_text(out, function->type == PHP_EVAL_CODE ? "{eval}" : "{main}");
        return true;
    }
    if (function->class) {
        u64 name;
        if (!memory_read(memory, function->class + PHP_CLASS_NAME, &name, sizeof(name)) ||
            !add_string(memory, name, out))
            return false;
        buffer_add_text(out, "::");
    }
    return add_string(memory, function->name, out);
}

// A package's file from its vendor on, and any other with its folder.
static const char *shorten(const char *path)
{
    const char *package = NULL, *folder = path;
    for (const char *at = path; (at = strstr(at, "/vendor/")); at++)
        package = at + strlen("/vendor/");
    for (const char *at = path, *name = text_base_name(path); at + 1 < name; at++)
        folder = *at == '/' ? at + 1 : folder;
    return package ?: folder;
}

// Leaves it in the reader.
static bool is_that_function(const struct php *php, struct memory *memory,
                             const struct managed_frame *frame, struct php_reader *reader)
{
    struct walk_port port = { .memory = memory };
    php_reader_forget(reader);
    if (!php_function_read(reader, &port, &php->file->config.layout, frame->id))
        return false;
    const struct php_function *function = &reader->function;
    if (!(frame->flags & PHP_FRAME_UNREAD))
        return php_function_hash(reader, &port) == frame->cookie;
    return frame->cookie
               ? php_function_shape(function) == frame->cookie
               : function->type == PHP_USER_FUNCTION && function->flags & PHP_FUNCTION_IMMUTABLE;
}

// The same function is at many addresses in its time, so the cache goes by its hash alone.
static const struct managed_symbol *find_symbol(struct php *php, u64 hash)
{
    return code_cache_find(&php->codes, &(struct managed_frame){ .cookie = hash });
}

// Of the function in the reader.
static const struct managed_symbol *read_symbol(struct php *php, struct memory *memory,
                                                const struct managed_frame *frame,
                                                struct php_reader *reader)
{
    u64 hash = php_function_hash(reader, &(struct walk_port){ .memory = memory });
    const struct managed_symbol *known = hash & 1 ? find_symbol(php, hash) : NULL;
    if (known || !(hash & 1))
        return known;
    const struct php_function *function = &reader->function;
    scoped(buffer_free) struct buffer name = { 0 };
    scoped(buffer_free) struct buffer file = { 0 };
    // It is checked again because the process runs on, and may have freed it meanwhile.
    if (!add_name(memory, function, &name) ||
        (function->file && !add_string(memory, function->file, &file)) ||
        !is_that_function(php, memory, frame, reader) ||
        (!(frame->flags & PHP_FRAME_UNREAD) && hash != frame->cookie))
        return NULL;
    struct managed_symbol symbol = { .name = buffer_text(&name), .file = buffer_text(&file) };
    symbol.short_file = shorten(symbol.file);
    symbol.first_line = function->first_line;
    symbol.revision = source_revision(&php->revisions, php->root, symbol.file);
    return code_cache_add_symbol(&php->codes, &(struct managed_frame){ .cookie = hash }, &symbol);
}

static u32 read_line(struct memory *memory, const struct php_function *function, u32 op_low_half)
{
    u64 op = function->ops + (u32)(op_low_half - (u32)function->ops);
    u32 line;
    return php_function_has_op(function, op) &&
                   memory_read(memory, op + PHP_OP_LINE, &line, sizeof(line))
               ? line
               : 0;
}

bool php_symbolize(struct runtime *runtime, struct memory *memory,
                   const struct managed_frame *frame, struct managed_symbol *out)
{
    struct php *php = php_of(runtime);
    bool is_unread = frame->flags & PHP_FRAME_UNREAD;
    struct php_reader reader = { 0 };
    const struct managed_symbol *symbol = is_unread ? NULL : find_symbol(php, frame->cookie);
    if (!symbol && is_that_function(php, memory, frame, &reader))
        symbol = read_symbol(php, memory, frame, &reader);
    if (!symbol)
        return false;
    *out = *symbol;
    out->line = (u32)frame->position;
    if (is_unread)
        out->line = read_line(memory, &reader.function, out->line);
    return true;
}
