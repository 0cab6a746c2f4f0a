#include "binary/symbols.h"

#include "base/memory.h"
#include "binary/demangle.h"
#include "binary/symbol_table.h"

struct symbol_search {
    size_t count;
};

struct symbols {
    struct elf_file *file;
    bool loaded;
    struct symbol_table table;
    struct buffer name;
};

struct symbol_search *symbol_search_new(const char *const *folders, size_t count)
{
    return memory_new(struct symbol_search);
}

void symbol_search_free(struct symbol_search *search)
{
    free(search);
}

struct symbols *symbols_new(struct elf_file *file, const char *path, int root_fd,
                            struct symbol_search *search)
{
    struct symbols *symbols = memory_new(struct symbols);
    symbols->file = file;
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    symbol_table_free(&symbols->table);
    buffer_free(&symbols->name);
    free(symbols);
}

void symbols_lookup(struct symbols *symbols, u64 elf_addr, symbol_frames *out)
{
    if (!symbols->loaded) {
        symbols->loaded = true;
        symbol_table_add(&symbols->table, symbols->file);
        symbol_table_seal(&symbols->table);
    }
    out->count = symbols->name.count = 0;
    const char *name = symbol_table_find(&symbols->table, elf_addr);
    if (!name)
        return;
    demangle(name, &symbols->name);
    vector_push(out, (struct symbol_frame){ .name = buffer_text(&symbols->name), .file = "" });
}

const char *symbols_problem(const struct symbols *symbols)
{
    return symbols->file->bad_symbols ? "its symbol table is corrupt" : NULL;
}
