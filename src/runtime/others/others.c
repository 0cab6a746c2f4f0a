#include "runtime/others/others.h"

#include <ctype.h>
#include <string.h>

#include "arch/code_search.h"
#include "base/alloc.h"
#include "base/text.h"
#include "runtime/api/exports.h"

enum { VERSION_SIZE = 32, IDENT_SIZE = 256 };

// Where the version is.
enum place { IN_SECTION, IN_SYMBOL, RETURNED_BY_SYMBOL };

static const struct other {
    const char *name;
    const char *symbol; // That it exports.
    enum place place;
    const char *section, *before_version;
    const char *problem; // NULL if it compiles all to native code, so that no frame is missing.
} others[] = {
    { "pypy", "pypy_main_startup", IN_SECTION, ".data", "[PyPy ", "stackline does not walk PyPy" },
    { "luajit", "luaJIT_setmode", IN_SECTION, ".rodata", "LuaJIT ",
      "stackline does not walk LuaJIT" },
    { "lua", "lua_ident", IN_SYMBOL, NULL, ": Lua ", "stackline does not walk Lua" },
    { "julia", "ijl_ver_string", RETURNED_BY_SYMBOL, NULL, "", NULL },
};

static struct bytes bytes_with_version(struct elf_file *elf, const struct other *other,
                                       u64 symbol_addr)
{
    if (other->place == IN_SECTION)
        return elf_file_section(elf, other->section).data;
    struct bytes bytes = elf_file_bytes_at(elf, symbol_addr);
    if (other->place == RETURNED_BY_SYMBOL)
        bytes = elf_file_bytes_at(elf, code_read_getter(bytes, symbol_addr).variable);
    bytes.size = min_u64(bytes.size, other->place == IN_SYMBOL ? IDENT_SIZE : VERSION_SIZE);
    return bytes;
}

// The first word that follows `before` and starts with a digit. Empty if there is none.
static struct bytes find_version(struct bytes bytes, const char *before)
{
    for (size_t at = 0; at < bytes.size; at++) {
        const u8 *found = memmem(bytes.data + at, bytes.size - at, before, strlen(before));
        if (!found)
            break;
        at = (size_t)(found - bytes.data);
        struct bytes word = { found + strlen(before), 0 };
        size_t limit = min_u64(bytes.size - at - strlen(before), VERSION_SIZE);
        while (word.size < limit && word.data[word.size] < 0x80 &&
               (isalnum(word.data[word.size]) || word.data[word.size] == '.' ||
                word.data[word.size] == '-'))
            word.size++;
        if (word.size && isdigit(*word.data))
            return word;
    }
    return (struct bytes){ (const u8 *)"", 0 };
}

static struct runtime_file *probe(struct elf_file *elf, struct unwind_table *unwind)
{
    for (const struct other *other = others; other < others + array_count(others); other++) {
        struct elf_symbol symbol = { 0 };
        if (exports_mention(elf, other->symbol))
            exports_find(elf, &other->symbol, 1, &symbol);
        if (!symbol.name)
            continue;
        struct bytes version =
            find_version(bytes_with_version(elf, other, symbol.elf_addr), other->before_version);
        struct runtime_file *file = alloc_new(struct runtime_file);
        file->title = text_format("%s%s%.*s", other->name, version.size ? " " : "",
                                  (int)version.size, (const char *)version.data);
        file->problem = other->problem ? text_copy(other->problem) : NULL;
        file->needs_no_walk = !other->problem;
        return file;
    }
    return NULL;
}

static void free_file(struct runtime_file *file)
{
    free(file);
}

const struct runtime_ops other_runtimes = { .name = "", .probe = probe, .free_file = free_file };
