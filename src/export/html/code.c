// The instructions of the viewer's page, in a block for each function. viewer/code.js reads them.
#include "base/scope.h"
#include "base/text.h"
#include "export/encode/packed_ints.h"
#include "export/html/page.h"

enum { MOST_INSTRUCTIONS = 500000, MOST_TEXT_BYTES = 1000 };

u32 html_number_instruction(struct page_code *code, const struct profile_reader *in,
                            const struct sample *sample)
{
    if (!sample->elf_addr)
        return 0;
    const struct kept_function *function = kept_code_find(
        &code->kept, sample_module(in->profile->tables, in->recorded), sample->elf_addr);
    if (!function)
        return 0;
    vector_resize(&code->numbers, code->kept.functions.count);
    u32 *number = &code->numbers.items[function - code->kept.functions.items];
    if (!*number && code->instructions < MOST_INSTRUCTIONS) {
        struct disassembly block;
        disassembly_make(&block, &function->code);
        vector_push(&code->blocks, block);
        vector_push(&code->firsts, code->instructions);
        code->instructions += (u32)block.rows.count;
        *number = (u32)code->blocks.count;
    }
    if (!*number || !code->blocks.items[*number - 1].rows.count)
        return 0;
    return code->firsts.items[*number - 1] + 1 +
           (u32)disassembly_find(&code->blocks.items[*number - 1], sample->elf_addr);
}

static void add_text(struct packed *packed, const char *text)
{
    scoped(buffer_free) struct buffer printable = { 0 };
    scoped(buffer_free) struct buffer room = { 0 };
    text_add_printable(&printable, text);
    struct bytes shown = text_cut(buffer_bytes(&printable), MOST_TEXT_BYTES, &room);
    packed_add(packed, shown.size);
    for (size_t i = 0; i < shown.size; i++)
        packed_add(packed, shown.data[i]);
}

static void add_block(struct packed *packed, const struct disassembly *block, struct buffer *text)
{
    const struct machine_code *code = block->code;
    packed_add(packed, code->elf_addr >> 32);
    packed_add(packed, (u32)code->elf_addr);
    packed_add(packed, interner_count(&code->texts));
    for (u32 id = 0; id < interner_count(&code->texts); id++)
        add_text(packed, machine_code_text(code, id));
    packed_add(packed, code->sites.count);
    for (size_t i = 0; i < code->sites.count; i++) {
        packed_add(packed, code->sites.items[i].caller);
        packed_add(packed, code->sites.items[i].function);
        packed_add(packed, code->sites.items[i].file);
        packed_add(packed, code->sites.items[i].line);
    }
    packed_add(packed, block->rows.count);
    for (size_t i = 0; i < block->rows.count; i++) {
        const struct disassembled *row = &block->rows.items[i];
        packed_add(packed, row->offset - (i ? row[-1].offset : 0));
        packed_add(packed, row->site);
        packed_add(packed, row->target);
        packed_add(packed, row->below);
        packed_add(packed, 2U * row->joined + row->is_target);
        text->count = 0;
        disassembly_spell(block, i, text);
        add_text(packed, buffer_text(text));
    }
}

void html_write_code(struct json *json, const struct page_code *code)
{
    scoped(buffer_free) struct buffer text = { 0 };
    json_put_uint(json, "codeBlocks", code->blocks.count);
    struct packed packed = packed_begin(json, "code");
    for (size_t i = 0; i < code->blocks.count; i++)
        add_block(&packed, &code->blocks.items[i], &text);
    packed_end(&packed);
}

void html_code_free(struct page_code *code)
{
    for (size_t i = 0; i < code->blocks.count; i++)
        disassembly_free(&code->blocks.items[i]);
    vector_free(&code->blocks);
    vector_free(&code->firsts);
    vector_free(&code->numbers);
    kept_code_free(&code->kept);
}
