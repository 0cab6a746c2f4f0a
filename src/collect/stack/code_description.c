#include "collect/stack/code_description.h"

#include "arch/instruction.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/lazy_image.h"
#include "recording/chunk.h"

// Beyond these, instructions go without a site or a name. They keep a function within a chunk.
enum { MOST_SITES = 1 << 16, MOST_TEXT_BYTES = 1 << 20 };

struct describer {
    struct machine_code *code;
    struct symbols *symbols;
    struct map site_numbers;
    symbol_frames frames;
    size_t text_bytes;
};

void code_name_file(struct machine_code *code, const struct elf_file *elf, const char *path)
{
    scoped(buffer_free) struct buffer digits = { 0 };
    text_add_hex(&digits, elf->build_id);
    code->path = interner_add_text(&code->texts, path);
    code->build_id = interner_add_text(&code->texts, buffer_text(&digits));
    code->machine = ELF_MACHINE;
}

bool code_copy(const struct elf_file *elf, const char *path, u64 start, u64 end,
               struct machine_code *out)
{
    *out = (struct machine_code){ .elf_addr = start };
    struct bytes bytes = elf_file_bytes_at(elf, start);
    if (end - start > min_u64(bytes.size, MACHINE_CODE_MAX_SIZE))
        return false;
    if (elf->lazy && !lazy_image_fetch(elf->lazy, (u64)(bytes.data - elf->image.data), end - start,
                                       CHUNK_UNTIL_DROP))
        return false;
    code_name_file(out, elf, path);
    buffer_add(&out->bytes, bytes.data, end - start);
    return !elf->lazy || !lazy_image_has_losses(elf->lazy);
}

static u32 add_text(struct describer *self, const char *text)
{
    struct interner *texts = &self->code->texts;
    size_t size = strnlen(text, STRING_MAX_SIZE);
    u32 next = interner_count(texts), id = interner_add(texts, text, size);
    self->text_bytes += id == next ? size : 0;
    return id;
}

static bool is_full(const struct describer *self)
{
    return self->code->sites.count >= MOST_SITES || self->text_bytes >= MOST_TEXT_BYTES;
}

static u32 site_at(struct describer *self, u64 elf_addr)
{
    symbols_lookup(self->symbols, elf_addr, &self->frames);
    const struct symbol_frame *frames = self->frames.items;
    size_t count = self->frames.count;
    if (!count || count > MACHINE_CODE_MAX_DEPTH || (count == 1 && !frames->line))
        return 0;
    u32 caller = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_full(self))
            return 0;
        if (i + 1 < count && symbol_frame_is_split_off(&frames[i], &frames[i + 1]))
            continue;
        struct code_site site = { caller, add_text(self, frames[i].name),
                                  add_text(self, frames[i].file), frames[i].line };
        u32 *number = map_insert(&self->site_numbers, &site, NULL);
        if (!*number) {
            vector_push(&self->code->sites, site);
            *number = (u32)self->code->sites.count;
        }
        caller = *number;
    }
    return caller;
}

static u32 callee_of(struct describer *self, const struct instruction *instruction)
{
    bool leaves = instruction->flow >= FLOW_BRANCH && instruction->flow <= FLOW_JUMP &&
                  instruction->target && !machine_code_holds(self->code, instruction->target);
    return leaves && !is_full(self)
               ? add_text(self, symbols_name(self->symbols, instruction->target))
               : 0;
}

void code_describe(struct machine_code *code, struct symbols *symbols)
{
    struct describer self = { code, symbols, .site_numbers = map_of(struct code_site, u32) };
    bool has_lines = symbols_have_lines(symbols, code->elf_addr);
    for (u32 offset = 0, last = 0; offset < code->bytes.count;) {
        struct bytes rest = { code->bytes.items + offset, code->bytes.count - offset };
        struct instruction instruction = instruction_decode(rest, code->elf_addr + offset);
        u32 site = has_lines ? site_at(&self, instruction.elf_addr) : 0;
        u32 callee = callee_of(&self, &instruction);
        if (site != last)
            vector_push(&code->runs, (struct code_note){ offset, last = site });
        if (callee)
            vector_push(&code->callees, (struct code_note){ offset, callee });
        offset += instruction.size;
    }
    map_free(&self.site_numbers);
    vector_free(&self.frames);
}
