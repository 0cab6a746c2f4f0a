#include "binary/symbols/stub_names.h"

#include "arch/abi.h"
#include "arch/plt.h"
#include "base/cursor.h"
#include "binary/elf/relocations.h"

enum { JUMPER_MAX_SIZE = 16 };

static const char *relocation_target(struct elf_file *file, const struct symbol_table *table,
                                     const Elf64_Rela *relocation)
{
    if (ELF64_R_TYPE(relocation->r_info) == RELOCATION_INDIRECT)
        return symbol_table_find_indirect(table, (u64)relocation->r_addend);
    const char *name = elf_relocation_symbol(file, relocation);
    return *name ? name : NULL;
}

// `context` is a relocation of which only the place is filled in.
static bool complete_relocation(void *context, const Elf64_Rela *relocation)
{
    Elf64_Rela *wanted = context;
    if (relocation->r_offset != wanted->r_offset)
        return true;
    *wanted = *relocation;
    return false;
}

static bool stub_relocation(struct elf_file *file, struct elf_section plt, u64 offset,
                            Elf64_Rela *out)
{
    struct plt_stub stub;
    if (!plt_read_stub(plt.data, plt.elf_addr, offset, &stub))
        return false;
    if (stub.slot) {
        *out = (Elf64_Rela){ .r_offset = stub.slot };
        elf_each_relocation(file, complete_relocation, out);
        return out->r_info;
    }
    struct cursor in =
        cursor_at(elf_file_section(file, ".rela.plt").data, stub.index * sizeof(*out));
    struct bytes entry = cursor_bytes(&in, sizeof(*out));
    return entry.data && memcpy(out, entry.data, sizeof(*out));
}

const char *stub_plt_target(struct elf_file *file, const struct symbol_table *table, u64 elf_addr)
{
    static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
    for (size_t i = 0; i < array_count(sections); i++) {
        struct elf_section plt = elf_file_section(file, sections[i]);
        Elf64_Rela relocation;
        if (elf_addr - plt.elf_addr < plt.data.size &&
            stub_relocation(file, plt, elf_addr - plt.elf_addr, &relocation))
            return relocation_target(file, table, &relocation);
    }
    return NULL;
}

// Where a function that only jumps goes; 0 for any other.
static u64 jump_target(struct elf_file *file, const struct range *function)
{
    struct cursor in = cursor_over(elf_file_bytes_at(file, function->start));
    return plt_jump_target(cursor_bytes(&in, function->size), function->start);
}

const char *stub_jumping_to(struct elf_file *file, const struct symbol_table *table,
                            u64 function_start)
{
    const struct range *found = NULL;
    for (size_t i = 0; i < table->ranges.count; i++) {
        const struct range *function = &table->ranges.items[i];
        if (function->size > JUMPER_MAX_SIZE || jump_target(file, function) != function_start)
            continue;
        if (found && found->start != function->start)
            return NULL;
        found = function;
    }
    return found ? symbol_table_find(table, found->start) : NULL;
}
