// Names a frame: like "block in Cart#total", with its file and line.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/source_revision.h"
#include "runtime/ruby/internal.h"
#include "runtime/ruby/line_table.h"
#include "runtime/ruby/walk/spans.h"
#include "target/memory/walk_port.h"

enum { MAX_TEXT_SIZE = 4096, MAX_TABLE_SIZE = 8 << 20 };

// All that is known of a frame's code, in one block. Its tables and texts follow.
struct named_code {
    struct managed_symbol symbol;
    struct ruby_lines lines;
    u8 data[];
};

// The same while it is being read.
struct code_texts {
    struct buffer label, owner, path, entries, ranks;
};

static void code_texts_free(struct code_texts *texts)
{
    buffer_free(&texts->label);
    buffer_free(&texts->owner);
    buffer_free(&texts->path);
    buffer_free(&texts->entries);
    buffer_free(&texts->ranks);
}

// Replaces the contents of `out`, which stays empty if it fails.
static bool read_span(struct memory *memory, struct code_span span, u64 limit, struct buffer *out)
{
    vector_resize(out, min_u64(span.size, limit));
    if (!out->count || memory_read(memory, span.address, out->items, out->count))
        return true;
    out->count = 0;
    return false;
}

bool ruby_read_text(struct memory *memory, struct code_span text, struct buffer *out)
{
    return read_span(memory, text, MAX_TEXT_SIZE, out);
}

// Some names are literals of C. A forked child lacks their page until it has used it, so the
// kernel could not copy them, and by now the child may be gone.
static bool read_literal(const struct ruby *ruby, struct code_span text, struct buffer *out)
{
    u64 elf_addr = text.address - ruby->bias;
    for (size_t i = 0; i < ruby->file->elf->segments.count; i++) {
        const struct elf_segment *segment = &ruby->file->elf->segments.items[i];
        if (segment->flags & PF_W && elf_addr - segment->elf_addr < segment->memory_size)
            return false;
    }
    struct bytes bytes = elf_file_bytes_at(ruby->file->elf, elf_addr);
    if (text.size > min_u64(bytes.size, MAX_TEXT_SIZE))
        return false;
    buffer_add(out, bytes.data, text.size);
    return !memchr(out->items, 0, out->count); // What is lost of a file reads as zeros.
}

static bool read_name(const struct ruby *ruby, struct memory *memory, struct code_span text,
                      struct buffer *out)
{
    return ruby_read_text(memory, text, out) || read_literal(ruby, text, out);
}

// The start of a long table may have been copied while the rest can no longer be read.
static bool read_table(struct memory *memory, struct code_span table, struct buffer *out)
{
    return read_span(memory, table, MAX_TABLE_SIZE, out) ||
           read_span(memory, table, CODE_SPAN_MAX_SIZE, out);
}

// Leaves an iseq's body in `reader`.
static bool is_that_code(const struct ruby_layout *layout, struct walk_port *port,
                         const struct managed_frame *frame, struct ruby_iseq_reader *reader)
{
    u64 code = ruby_address_of(frame->id);
    *reader = (struct ruby_iseq_reader){ 0 };
    u64 code_hash =
        frame->flags & RUBY_FRAME_C_METHOD ? 0 : ruby_iseq_hash(reader, port, layout, code);
    u64 owner_hash = ruby_string_hash(port, layout, ruby_owner_name_of(frame), &reader->object);
    struct managed_frame found;
    ruby_frame_identify(&found, code, frame->cookie, ruby_name_hash(code_hash, owner_hash));
    return found.id == frame->id && found.cookie == frame->cookie;
}

// What `require` is given for a library's file, and for any other file its name.
static const char *shorten(const char *path)
{
    static const char *const folders[] = { "/vendor_ruby/", "/site_ruby/", "/lib/ruby/", "/lib/" };
    const char *best = NULL;
    for (size_t i = 0; i < array_count(folders); i++)
        for (const char *at = path; (at = strstr(at, folders[i])); at++)
            if (!best || at + strlen(folders[i]) > best)
                best = at + strlen(folders[i]);
    if (!best)
        return path[0] == '/' ? text_base_name(path) : path;
    size_t version = strspn(best, "0123456789.");
    return version && best[version] == '/' ? best + version + 1 : best;
}

// A label is a method's name, after any words like "block in" or "rescue in".
static void add_name(struct buffer *out, struct code_texts *texts, bool is_singleton)
{
    const char *label = buffer_text(&texts->label);
    const char *space = texts->path.count ? strrchr(label, ' ') : NULL;
    const char *method = space ? space + 1 : label;
    buffer_add(out, label, (size_t)(method - label));
    // A class inside a nameless one is called like #<Class:0x7f00>::Item.
    if (texts->owner.count && texts->owner.items[0] != '#')
        buffer_printf(out, "%s%c", buffer_text(&texts->owner), is_singleton ? '.' : '#');
    buffer_add(out, method, strlen(method) + 1);
}

static struct named_code *named_code_new(struct code_texts *texts, bool is_singleton, size_t *size)
{
    scoped(buffer_free) struct buffer data = { 0 };
    buffer_add(&data, texts->entries.items, texts->entries.count);
    buffer_add(&data, texts->ranks.items, texts->ranks.count);
    size_t name_at = data.count;
    add_name(&data, texts, is_singleton);
    size_t file_at = data.count;
    const char *path = buffer_text(&texts->path);
    buffer_add(&data, path, strlen(path) + 1);

    *size = sizeof(struct named_code) + data.count;
    struct named_code *code = alloc_zeroed(*size, 1);
    memcpy(code->data, data.items, data.count);
    code->lines.entries = (struct bytes){ code->data, texts->entries.count };
    code->lines.ranks = (struct bytes){ code->data + texts->entries.count, texts->ranks.count };
    code->symbol.name = (const char *)code->data + name_at;
    code->symbol.file = (const char *)code->data + file_at;
    code->symbol.short_file = shorten(code->symbol.file);
    return code;
}

static struct named_code *read_code(struct ruby *ruby, struct memory *memory,
                                    const struct managed_frame *frame, size_t *size)
{
    const struct ruby_layout *layout = &ruby->config.layout;
    struct walk_port port = { .memory = memory };
    struct ruby_iseq_reader reader;
    if (!is_that_code(layout, &port, frame, &reader))
        return NULL;
    struct code_spans spans = { 0 };
    ruby_code_spans(&port, &ruby->config, frame, &spans);
    struct ruby_parts parts = ruby_search_of(&spans)->parts;

    scoped(code_texts_free) struct code_texts texts = { 0 };
    bool has_ranks = parts.lines.size > layout->line_size;
    // It is checked again because the process runs on, and may have freed it meanwhile.
    if (!parts.label.size || !read_name(ruby, memory, parts.label, &texts.label) ||
        !read_name(ruby, memory, parts.owner, &texts.owner) ||
        !read_name(ruby, memory, parts.path, &texts.path) ||
        !read_table(memory, parts.lines, &texts.entries) ||
        (has_ranks && !read_table(memory, parts.ranks, &texts.ranks)) ||
        !is_that_code(layout, &port, frame, &reader))
        return NULL;

    struct named_code *code = named_code_new(&texts, frame->cookie & RUBY_OF_SINGLETON, size);
    // Before 3.2 it is a Ruby integer.
    s32 first_line = (s32)field_u32(&reader.body, layout->body_first_line) >> (layout->series < 32);
    code->symbol.first_line = first_line > 0 ? (u32)first_line : 0;
    code->symbol.revision = source_revision(&ruby->revisions, ruby->root, code->symbol.file);
    // Only a block is likely to share its first line with another of its name.
    if (text_starts_with(code->symbol.name, "block "))
        code->symbol.variant = field_u32(&reader.body, layout->body_column);
    return code;
}

bool ruby_symbolize(struct runtime *runtime, struct memory *memory,
                    const struct managed_frame *frame, struct managed_symbol *out)
{
    struct ruby *ruby = ruby_of(runtime);
    const struct named_code *code = code_cache_find(&ruby->codes, frame);
    if (!code) {
        size_t size;
        struct named_code *read = read_code(ruby, memory, frame, &size);
        if (!read)
            return false;
        code_cache_add(&ruby->codes, frame, read, size);
        code = read;
    }
    *out = code->symbol;
    out->line = ruby_lines_find(&code->lines, &ruby->config.layout, frame);
    return true;
}
