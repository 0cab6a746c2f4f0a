#include "analysis/code/assembly.h"

#include "base/text.h"

static bool site_is_in(const struct machine_code *code, u32 site, const char *name)
{
    for (; site; site = machine_code_site(code, site).caller) {
        if (text_equal(machine_code_text(code, machine_code_site(code, site).function), name))
            return true;
    }
    return false;
}

static void add_instructions(struct assembly_part *part, const char *name,
                             const struct address_weight *next, const struct address_weight *end)
{
    const struct machine_code *code = part->disassembly.code;
    for (u32 index = 0; index < part->disassembly.rows.count; index++) {
        const struct disassembled *instruction = &part->disassembly.rows.items[index];
        struct assembly_row row = { code->elf_addr + instruction->offset, .index = index };
        for (; next < end && disassembly_find(&part->disassembly, next->elf_addr) == index;
             next++) {
            row.samples += next->samples;
            row.weight += next->weight;
        }
        if (!part->is_inlined || row.samples || row.weight ||
            site_is_in(code, instruction->site, name))
            vector_push(&part->rows, row);
    }
}

void assembly_make(assembly_parts *out, const struct kept_code *kept, const char *name,
                   const address_weights *weights)
{
    *out = (assembly_parts){ 0 };
    for (size_t first = 0, end = 0; first < weights->count; first = end) {
        const struct address_weight *all = weights->items;
        struct assembly_part part = { .module = all[first].module, .is_inlined = true };
        const struct kept_function *function =
            kept_code_find(kept, part.module, all[first].elf_addr);
        for (; end < weights->count && all[end].module == part.module &&
               kept_code_find(kept, part.module, all[end].elf_addr) == function;
             end++)
            part.is_inlined &= all[end].is_inlined;
        if (function)
            disassembly_make(&part.disassembly, &function->code);
        add_instructions(&part, name, all + first, all + end);
        for (size_t i = first; !part.disassembly.rows.count && i < end; i++)
            vector_push(&part.rows,
                        (struct assembly_row){ all[i].elf_addr, all[i].samples, all[i].weight, 0 });
        vector_push(out, part);
    }
}

void assembly_free(assembly_parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        disassembly_free(&parts->items[i].disassembly);
        vector_free(&parts->items[i].rows);
    }
    vector_free(parts);
}
