// Names a frame: like "Shop::Cart::total", with its file and line.
#include <ctype.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/source_revision.h"
#include "runtime/perl/internal.h"
#include "runtime/perl/walk/spans.h"
#include "target/memory/walk_port.h"

// Appends it up to its first NUL.
static bool add_text(struct memory *memory, struct code_span span, struct buffer *out)
{
    char text[PERL_TEXT_LIMIT];
    size_t size = min_u64(span.size, sizeof(text));
    if (size && !memory_read(memory, span.address, text, size))
        return false;
    buffer_add(out, text, strnlen(text, size));
    return true;
}

// Perl keeps a name in Latin-1 if it can.
static bool add_key(struct memory *memory, struct code_span key, struct buffer *out)
{
    scoped(buffer_free) struct buffer text = { 0 };
    if (!add_text(memory, key, &text))
        return false;
    bool is_utf8 = true;
    u32 code_point;
    for (size_t at = 0, size; is_utf8 && at < text.count; at += size) {
        size = text_decode_utf8((struct bytes){ text.items + at, text.count - at }, &code_point);
        is_utf8 = size;
    }
    for (size_t i = 0; i < text.count; i++) {
        if (is_utf8)
            buffer_add_byte(out, text.items[i]);
        else
            text_add_code_point(out, text.items[i]);
    }
    return true;
}

static bool add_name(struct memory *memory, u32 kind, const struct perl_search *parts,
                     struct buffer *out)
{
    if (kind != PERL_FRAME_SUB) {
        buffer_add_text(out, kind == PERL_FRAME_MAIN   ? "(main)"
                             : kind == PERL_FRAME_EVAL ? "(eval)"
                                                       : "(require)");
        return true;
    }
    if (!add_key(memory, parts->package, out))
        return false;
    buffer_add_text(out, out->count ? "::" : "");
    if (!parts->name.size)
        buffer_add_text(out, "(unknown)"); // As `caller` calls one whose glob has been deleted.
    return add_key(memory, parts->name, out);
}

// A module's file as `require` has it, to judge by the capitals of its folders. Any other by its
// name.
static const char *shorten(const char *path)
{
    if (*path == '(')
        return path; // "(eval 1)", after which a debugger puts the caller's file.
    const char *start = text_base_name(path);
    while (text_ends_with(path, ".pm") && start > path + 1) {
        const char *slash = memrchr(path, '/', (size_t)(start - 1 - path));
        const char *folder = slash ? slash + 1 : path;
        if (!isupper((u8)*folder))
            break;
        start = folder;
    }
    return start;
}

// Up to 5.36 the compiler frees its file's name a moment before it lets go of it. By then glibc has
// put a random key into the second word, or a link into the first, which it may have masked.
static bool is_freed_name(u64 address, struct buffer *text)
{
    u64 word = 0;
    memcpy(&word, buffer_text(text), min_u64(text->count, sizeof(word)));
    const u64 links[] = { word, word ^ address >> 12 };
    for (size_t i = 0; i < array_count(links); i++) {
        bool is_near = (links[i] ^ address) >> 32 == 0 && links[i] - address / 2 < address;
        if (!links[i] || (links[i] % 16 == 0 && is_near))
            return true;
    }
    u32 code_point;
    for (size_t at = 0, size; at < min_u64(text->count, 2 * sizeof(word)); at += size) {
        size = text_decode_utf8((struct bytes){ text->items + at, text->count - at }, &code_point);
        if (!size || code_point < ' ' || code_point == 0x7f)
            return true;
    }
    return false;
}

// Leaves its statement in the reader.
static bool is_that_code(const struct perl_layout *layout, struct walk_port *port,
                         const struct managed_frame *frame, struct perl_reader *reader)
{
    perl_reader_forget(reader);
    u64 sub = perl_address_of(frame->id), cop = perl_address_of(frame->cookie);
    u64 hash = perl_code_hash(reader, port, layout, frame->flags, sub, cop);
    struct managed_frame found;
    perl_frame_identify(&found, sub, cop, hash, 0);
    return hash && found.id == frame->id;
}

static const struct managed_symbol *read_symbol(struct perl *perl, struct memory *memory,
                                                const struct managed_frame *frame)
{
    const struct perl_config *config = &perl->file->config;
    struct walk_port port = { .memory = memory };
    struct perl_reader reader = { 0 };
    if (!is_that_code(&config->layout, &port, frame, &reader))
        return NULL;
    struct code_spans spans = { 0 };
    perl_code_spans(&port, config, frame, &spans);
    const struct perl_search *parts = perl_search_of(&spans);

    scoped(buffer_free) struct buffer name = { 0 };
    scoped(buffer_free) struct buffer file = { 0 };
    // It is checked again because the process runs on, and may have freed it meanwhile.
    if (!add_name(memory, frame->flags, parts, &name) || !add_text(memory, parts->file, &file) ||
        (file.count == parts->file.size && !add_text(memory, parts->file_rest, &file)) ||
        !is_that_code(&config->layout, &port, frame, &reader))
        return NULL;
    if (config->key && perl->file->version <= 36 && !reader.has_serial &&
        is_freed_name(reader.file, &file))
        file.count = 0;
    struct managed_symbol symbol = { .name = buffer_text(&name), .file = buffer_text(&file) };
    symbol.short_file = shorten(symbol.file);
    symbol.first_line = (u32)parts->first_line;
    symbol.revision = source_revision(&perl->revisions, perl->root, symbol.file);
    return code_cache_add_symbol(&perl->codes, frame, &symbol);
}

bool perl_symbolize(struct runtime *runtime, struct memory *memory,
                    const struct managed_frame *frame, struct managed_symbol *out)
{
    struct perl *perl = perl_of(runtime);
    const struct managed_symbol *symbol = code_cache_find(&perl->codes, frame);
    if (!symbol)
        symbol = read_symbol(perl, memory, frame);
    if (!symbol)
        return false;
    *out = *symbol;
    out->line = (u32)frame->position;
    return true;
}
