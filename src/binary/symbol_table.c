#include "binary/symbol_table.h"

#include <string.h>

struct table_name {
    const char *text;
    u8 binding;
    u8 type;
};

struct adding {
    struct symbol_table *table;
    struct elf_file *file;
};

static bool add_symbol(void *context, const struct elf_symbol *symbol)
{
    struct adding *adding = context;
    struct symbol_table *table = adding->table;
    bool is_code = symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC ||
                   (symbol->type == STT_NOTYPE && symbol->size);
    if (!is_code || symbol->section == SHN_ABS)
        return true;
    if (range_index_add(&table->ranges, symbol->elf_addr, max_u64(symbol->size, 1),
                        table->names.count))
        vector_push(&table->names,
                    (struct table_name){ symbol->name, symbol->binding, symbol->type });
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
}

// Lower is more public. Weak counts as global: libc's `read` is a weak alias of `__read`.
static u64 obscurity(const struct table_name *name)
{
    const char *version = strchrnul(name->text, '@');
    u64 score = name->type == STT_GNU_IFUNC; // Its range is that of the resolver.
    score = score << 1 | (name->binding == STB_LOCAL);
    score = score << 8 | min_u64(strspn(name->text, "_"), 255);
    score = score << 1 | (*version && version[1] != '@');
    return score << 32 | (u32)(version - name->text);
}

const char *symbol_table_find(const struct symbol_table *table, u64 elf_addr)
{
    const struct range *last = range_index_find(&table->ranges, elf_addr);
    if (!last)
        return NULL;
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
    return best->text;
}
