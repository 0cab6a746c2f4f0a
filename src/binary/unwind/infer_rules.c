#include "binary/unwind/infer_rules.h"

#include "arch/inference.h"
#include "arch/known_stubs.h"
#include "base/text.h"

// The start-up stubs that every file has are smaller, and not worth a pass over its symbols.
enum { SYMBOLS_WANTED_FROM_SIZE = 256 };

// v8::V8::GetVersion(), which a stripped file still exports.
#define V8_SYMBOL "_ZN2v82V810GetVersionEv"

struct code_section {
    struct code_range range;
    bool is_plt;
};

static int compare_sections(const void *a, const void *b)
{
    return compare_u64(((const struct code_section *)a)->range.start,
                       ((const struct code_section *)b)->range.start);
}

static void add_section(struct code_rules *rules, u64 elf_addr, u64 size, bool is_plt)
{
    u64 end = elf_addr + min_u64(size, elf_file_bytes_at(rules->file, elf_addr).size);
    if (end > elf_addr)
        vector_push(&rules->sections, (struct code_section){ { elf_addr, end }, is_plt });
}

static void read_sections(struct code_rules *rules)
{
    rules->sections_read = true;
    Elf *elf = rules->file->elf;
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(elf, handle));) {
        GElf_Shdr header;
        if (!gelf_getshdr(handle, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;
        const char *name = elf_strptr(elf, names, header.sh_name) ?: "";
        add_section(rules, header.sh_addr, header.sh_size,
                    text_starts_with(name, ".plt") || text_equal(name, ".iplt"));
    }
    bool has_sections = rules->sections.count;
    for (size_t i = 0; !has_sections && i < rules->file->segments.count; i++) {
        const struct elf_segment *segment = &rules->file->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            add_section(rules, segment->elf_addr, segment->file_size, false);
    }
    vector_sort(&rules->sections, compare_sections);
}

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    struct code_rules *rules = context;
    if (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC) {
        // The split-off part of a function runs in the middle of that function's frame.
        if (!strstr(symbol->name, ".cold"))
            vector_push(&rules->functions, symbol->elf_addr);
        rules->has_v8 |= text_equal(symbol->name, V8_SYMBOL);
    }
    return true;
}

static void read_symbols(struct code_rules *rules)
{
    rules->symbols_read = true;
    elf_file_each_symbol(rules->file, note_symbol, rules);
}

static struct code_range overlap(struct code_range a, struct code_range b)
{
    return (struct code_range){ max_u64(a.start, b.start), min_u64(a.end, b.end) };
}

static void infer_rows(struct code_rules *rules, struct code_range context,
                       struct code_range wanted, unwind_rows *out)
{
    static const u64_vector no_functions;
    u64 size = context.end - context.start;
    bool wants_symbols = size >= SYMBOLS_WANTED_FROM_SIZE;
    if (wants_symbols && !rules->symbols_read)
        read_symbols(rules);
    struct code_segment code = { context.start, elf_file_bytes_at(rules->file, context.start) };
    code.bytes.size = min_u64(code.bytes.size, size);

    // V8's builtins follow conventions of their own, but like its JIT code they keep the chain of
    // frame pointers whole. Beside V8, no other code goes on for so long without unwind data.
    bool in_v8 = rules->has_v8 && size > CODE_CONTEXT_SIZE;
    inference_rows(&code, wants_symbols ? &rules->functions : &no_functions, wanted,
                   unwind_rule_of_kind(in_v8 ? RULE_FRAME_POINTER : RULE_NONE), out);
}

void code_rules_rows(struct code_rules *rules, struct code_range context, struct code_range wanted,
                     unwind_rows *out)
{
    if (!rules->sections_read)
        read_sections(rules);
    for (size_t i = 0; i < rules->sections.count; i++) {
        const struct code_section *section = &rules->sections.items[i];
        struct code_range part = overlap(wanted, section->range);
        if (part.start >= part.end)
            continue;
        struct code_segment code = elf_code_segment(rules->file, part.start);
        if (section->is_plt) {
            known_stubs_plt_rows(&code, section->range.start, part, out);
        } else {
            infer_rows(rules, overlap(context, section->range), part, out);
            known_stubs_mark_syscalls(&code, part, out);
            known_stubs_mark_root(&code, rules->file->entry, part, out);
        }
        if (part.end < wanted.end)
            unwind_rows_add(out, part.end + (vector_last(out).rule.kind == RULE_SIGNAL),
                            unwind_rule_of_kind(RULE_NONE));
        wanted.start = part.end;
    }
}

void code_rules_free(struct code_rules *rules)
{
    vector_free(&rules->sections);
    vector_free(&rules->functions);
}
