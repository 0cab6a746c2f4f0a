#include "binary/elf/relocations.h"

#include <string.h>

#include "arch/abi.h"
#include "base/cursor.h"

void elf_each_relocation(struct elf_file *file,
                         bool (*visit)(void *context, const Elf64_Rela *relocation), void *context)
{
    static const char *const sections[] = { ".rela.plt", ".rela.dyn" };
    for (size_t i = 0; i < array_count(sections); i++) {
        struct bytes data = elf_file_section(file, sections[i]).data;
        Elf64_Rela relocation;
        for (size_t left = data.size / sizeof(relocation); left; left--) {
            memcpy(&relocation, data.data + (left - 1) * sizeof(relocation), sizeof(relocation));
            if (!visit(context, &relocation))
                return;
        }
    }
}

const char *elf_relocation_symbol(struct elf_file *file, const Elf64_Rela *relocation)
{
    struct cursor symbol = cursor_at(elf_file_section(file, ".dynsym").data,
                                     ELF64_R_SYM(relocation->r_info) * sizeof(Elf64_Sym));
    struct cursor name = cursor_at(elf_file_section(file, ".dynstr").data, cursor_u32(&symbol));
    return cursor_text(&name);
}

struct slot_search {
    struct elf_file *file;
    const char *name;
    u64 slot;
};

static bool seek_slot(void *context, const Elf64_Rela *relocation)
{
    struct slot_search *search = context;
    u32 type = ELF64_R_TYPE(relocation->r_info);
    if ((type == RELOCATION_GOT || type == RELOCATION_PLT) &&
        !strcmp(elf_relocation_symbol(search->file, relocation), search->name))
        search->slot = relocation->r_offset;
    return !search->slot;
}

u64 elf_symbol_slot(struct elf_file *file, const char *name)
{
    struct slot_search search = { file, name, 0 };
    elf_each_relocation(file, seek_slot, &search);
    return search.slot;
}
