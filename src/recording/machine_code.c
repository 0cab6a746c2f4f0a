#include "recording/machine_code.h"

#include "base/scope.h"
#include "base/text.h"
#include "recording/chunk.h"

void machine_code_free(struct machine_code *code)
{
    interner_free(&code->texts);
    buffer_free(&code->bytes);
    vector_free(&code->sites);
    vector_free(&code->runs);
    vector_free(&code->callees);
}

static void encode_bytes(struct bytes bytes, struct buffer *out)
{
    buffer_add_varint(out, bytes.size);
    buffer_add(out, bytes.data, bytes.size);
}

static void encode_notes(const code_notes *notes, struct buffer *out)
{
    buffer_add_varint(out, notes->count);
    for (size_t i = 0; i < notes->count; i++) {
        buffer_add_varint(out, notes->items[i].offset - (i ? notes->items[i - 1].offset : 0));
        buffer_add_varint(out, notes->items[i].value);
    }
}

void machine_code_encode(const struct machine_code *code, struct buffer *out)
{
    buffer_add_varint(out, interner_count(&code->texts) - 1);
    for (u32 id = 1; id < interner_count(&code->texts); id++)
        encode_bytes(interner_bytes(&code->texts, id), out);
    buffer_add_varint(out, code->path);
    buffer_add_varint(out, code->build_id);
    buffer_add_varint(out, code->machine);
    buffer_add_varint(out, code->elf_addr);
    encode_bytes(buffer_bytes(&code->bytes), out);

    buffer_add_varint(out, code->sites.count);
    for (size_t i = 0; i < code->sites.count; i++) {
        const struct code_site *site = &code->sites.items[i];
        buffer_add_varint(out, site->caller ? i + 1 - site->caller : 0);
        buffer_add_varint(out, site->function);
        buffer_add_varint(out, site->file);
        buffer_add_varint(out, site->line);
    }
    encode_notes(&code->runs, out);
    encode_notes(&code->callees, out);
}

static u32 read_below(struct cursor *in, u64 end)
{
    u64 value = cursor_varint(in);
    if (value >= end)
        cursor_fail(in);
    return in->failed ? 0 : (u32)value;
}

// Texts that differ only in bytes that are not UTF-8 become one, so each gets a new id.
static void decode_texts(struct cursor *in, struct machine_code *code, u32_vector *ids)
{
    scoped(buffer_free) struct buffer text = { 0 };
    vector_push(ids, 0);
    for (u32 left = read_below(in, MACHINE_CODE_MAX_SIZE); left && !in->failed; left--) {
        text.count = 0;
        text_add_utf8(&text, cursor_bytes(in, read_below(in, STRING_MAX_SIZE + 1)));
        vector_push(ids, interner_add(&code->texts, text.items, text.count));
    }
}

static void decode_sites(struct cursor *in, struct machine_code *code, const u32_vector *texts)
{
    scoped(vector_release) u32_vector depths = { 0 };
    vector_push(&depths, 0);
    for (u32 left = read_below(in, MACHINE_CODE_MAX_SIZE); left && !in->failed; left--) {
        u32 number = (u32)depths.count, distance = read_below(in, number);
        struct code_site site = { .caller = distance ? number - distance : 0 };
        site.function = texts->items[read_below(in, texts->count)];
        site.file = texts->items[read_below(in, texts->count)];
        site.line = read_below(in, UINT32_MAX);
        u32 depth = depths.items[site.caller] + 1;
        if (depth > MACHINE_CODE_MAX_DEPTH)
            cursor_fail(in);
        vector_push(&depths, depth);
        vector_push(&code->sites, site);
    }
}

static void decode_notes(struct cursor *in, size_t size, size_t value_end, code_notes *out)
{
    for (u32 left = read_below(in, size + 1), offset = 0; left && !in->failed; left--) {
        offset += read_below(in, size - offset);
        vector_push(out, (struct code_note){ offset, read_below(in, value_end) });
    }
}

bool machine_code_decode(struct cursor *in, struct machine_code *out)
{
    *out = (struct machine_code){ 0 };
    scoped(vector_release) u32_vector texts = { 0 };
    decode_texts(in, out, &texts);
    out->path = texts.items[read_below(in, texts.count)];
    out->build_id = texts.items[read_below(in, texts.count)];
    out->machine = read_below(in, UINT32_MAX);
    out->elf_addr = cursor_varint(in);
    struct bytes bytes = cursor_bytes(in, read_below(in, MACHINE_CODE_MAX_SIZE + 1));
    buffer_add(&out->bytes, bytes.data, bytes.size);

    decode_sites(in, out, &texts);
    decode_notes(in, bytes.size, out->sites.count + 1, &out->runs);
    decode_notes(in, bytes.size, texts.count, &out->callees);
    for (size_t i = 0; i < out->callees.count; i++)
        out->callees.items[i].value = texts.items[out->callees.items[i].value];
    return !in->failed && out->elf_addr + bytes.size >= out->elf_addr;
}
