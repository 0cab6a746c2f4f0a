#include "binary/symbols/symbol_table.h"

#include <string.h>

#include "base/text.h"

struct table_name {
    const char *text;
    u32 room; // Of a label: the bytes up to the end of its section.
    u32 binding : 4;
    u32 type : 4;
    u32 unit : 24; // Of a static: one more than its index in `units`.
};

struct table_unit {
    const char *name;
    u32 number;
};

enum { UNITS_MAX = (1 << 24) - 1 };

struct adding {
    struct symbol_table *table;
    struct elf_file *file;
};

// How much of the symbol's section follows it; 0 unless that is code.
static u32 room_after(struct elf_file *file, const struct elf_symbol *symbol)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(file->elf, symbol->section), &section) ||
        !(section.sh_flags & SHF_EXECINSTR) || symbol->elf_addr - section.sh_addr > section.sh_size)
        return 0;
    return (u32)min_u64(section.sh_addr + section.sh_size - symbol->elf_addr, UINT32_MAX);
}

static u32 unit_of(struct symbol_table *table, const struct elf_symbol *symbol)
{
    if (!symbol->unit)
        return 0;
    bool is_last = table->units.count && vector_last(&table->units).name == symbol->unit &&
                   vector_last(&table->units).number == symbol->unit_number;
    if (!is_last && table->units.count < UNITS_MAX)
        vector_push(&table->units, (struct table_unit){ symbol->unit, symbol->unit_number });
    return (u32)table->units.count;
}

static bool add_symbol(void *context, const struct elf_symbol *symbol)
{
    struct adding *adding = context;
    struct symbol_table *table = adding->table;
    bool is_function = symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
    if ((!is_function && symbol->type != STT_NOTYPE) || symbol->section == SHN_ABS)
        return true;
    struct table_name name = { symbol->name, 0, symbol->binding, symbol->type,
                               unit_of(table, symbol) };
    if (!symbol->size && !(name.room = room_after(adding->file, symbol)))
        return true;
    table->has_locals |= is_function && symbol->binding == STB_LOCAL;
    if (range_index_add(&table->ranges, symbol->elf_addr, symbol->size, table->names.count))
        vector_push(&table->names, name);
    else
        adding->file->bad_symbols = true;
    return true;
}

void symbol_table_add(struct symbol_table *table, struct elf_file *file)
{
    elf_file_each_symbol(file, add_symbol, &(struct adding){ table, file });
}

void symbol_table_seal(struct symbol_table *table)
{
    range_index_seal(&table->ranges);
}

void symbol_table_free(struct symbol_table *table)
{
    vector_free(&table->ranges);
    vector_free(&table->names);
    vector_free(&table->units);
}

// Lower is more public. Weak counts as global: libc's `read` is a weak alias of `__read`.
static u64 obscurity(const struct table_name *name)
{
    const char *version = strchrnul(name->text, '@');
    u64 score = name->type == STT_GNU_IFUNC; // Its range is that of the resolver.
    score = score << 1 | (name->type == STT_NOTYPE);
    score = score << 1 | (name->binding == STB_LOCAL);
    // The vDSO's plain names would pass for libc's functions, which call it.
    score = score << 1 | !text_starts_with(name->text, "__vdso_");
    score = score << 8 | min_u64(strspn(name->text, "_"), 255);
    score = score << 1 | (*version && version[1] != '@');
    return score << 32 | (u32)(version - name->text);
}

struct table_symbol symbol_table_find_symbol(const struct symbol_table *table, u64 elf_addr)
{
    const struct range *last = range_index_find(&table->ranges, elf_addr);
    if (!last)
        return (struct table_symbol){ 0 };
    const struct table_name *best = &table->names.items[last->value];
    u32 best_size = last->size;
    for (const struct range *at = last; at > table->ranges.items && at[-1].start == last->start;) {
        const struct table_name *name = &table->names.items[(--at)->value];
        if (range_holds(at, elf_addr) &&
            (at->size == best_size ? obscurity(name) <= obscurity(best) : at->size < best_size)) {
            best = name;
            best_size = at->size;
        }
    }
    struct table_unit unit =
        best->unit ? table->units.items[best->unit - 1] : (struct table_unit){ 0 };
    return (struct table_symbol){ best->text, last->start, best_size, unit.name, unit.number };
}

// Of the symbols that start last at or before the address, the most public one that `wanted` takes.
static const struct table_name *find_nearest(const struct symbol_table *table, u64 elf_addr,
                                             bool (*wanted)(const struct table_name *), u64 *start)
{
    const struct table_name *best = NULL;
    size_t rank = range_index_rank(&table->ranges, elf_addr);
    *start = rank ? table->ranges.items[rank - 1].start : 0;
    for (; rank && table->ranges.items[rank - 1].start == *start; rank--) {
        const struct table_name *name = &table->names.items[table->ranges.items[rank - 1].value];
        if (wanted(name) && (!best || obscurity(name) <= obscurity(best)))
            best = name;
    }
    return best;
}

static bool is_indirect(const struct table_name *name)
{
    return name->type == STT_GNU_IFUNC;
}

const char *symbol_table_find_indirect(const struct symbol_table *table, u64 elf_addr)
{
    u64 start;
    const struct table_name *name = find_nearest(table, elf_addr, is_indirect, &start);
    return name && start == elf_addr ? name->text : NULL;
}

static bool is_label(const struct table_name *name)
{
    return name->room;
}

bool symbol_table_find_label(const struct symbol_table *table, u64 elf_addr,
                             struct symbol_label *out)
{
    u64 start;
    const struct table_name *name = find_nearest(table, elf_addr, is_label, &start);
    // A label on or inside a symbol with a size does not outlast that symbol.
    if (!name || elf_addr - start >= name->room || range_index_find(&table->ranges, start))
        return false;
    *out = (struct symbol_label){ name->text, start, table->has_locals };
    return true;
}
