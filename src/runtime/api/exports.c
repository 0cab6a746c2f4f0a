#include "runtime/api/exports.h"

#include <string.h>

#include "base/text.h"
#include "binary/elf/relocations.h"

bool exports_mention(struct elf_file *elf, const char *name)
{
    struct bytes names = elf_file_section(elf, ".dynstr").data;
    return names.size && memmem(names.data, names.size, name, strlen(name) + 1);
}

struct search {
    const char *const *names;
    struct elf_symbol *found;
    size_t count, missing;
};

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    struct search *search = context;
    for (size_t i = 0; i < search->count; i++) {
        if (!search->found[i].name && *symbol->name == *search->names[i] &&
            text_equal(symbol->name, search->names[i])) {
            search->found[i] = *symbol;
            search->found[i].name = search->names[i];
            search->missing--;
        }
    }
    return search->missing;
}

void exports_find(struct elf_file *elf, const char *const *names, size_t count,
                  struct elf_symbol *out)
{
    memset(out, 0, count * sizeof(*out));
    elf_file_each_symbol(elf, note_symbol, &(struct search){ names, out, count, count });
}

u64 exports_variable(struct elf_file *elf, const struct elf_symbol *symbol)
{
    u64 slot = symbol->name ? elf_symbol_slot(elf, symbol->name) : 0;
    return slot ? slot | 1 : symbol->elf_addr;
}
