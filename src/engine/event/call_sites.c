#include "engine/event/call_sites.h"

#include <ctype.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "binary/go/go_table.h"
#include "binary/symbols/debug_file.h"
#include "binary/symbols/demangle.h"
#include "engine/event/call_file.h"

// Each is an instruction that the kernel patches, and a line in tracefs.
enum { SITE_LIMIT = 256 };

struct search {
    const char *function;
    const char *last_word; // Of `function`, which a mangled name holds as it is.
    u64_vector elf_addrs;
    bool is_indirect;
    struct buffer name;
};

static void search_free(struct search *search)
{
    vector_free(&search->elf_addrs);
    buffer_free(&search->name);
}

static bool has_name(struct search *search, const char *symbol)
{
    if (text_equal(symbol, search->function))
        return true;
    // These are pieces of a function, and no call begins in them.
    if (!strstr(symbol, search->last_word) || strstr(symbol, ".cold") || strstr(symbol, ".part."))
        return false;
    search->name.count = 0;
    demangle(symbol, &search->name);
    return text_equal(buffer_text(&search->name), search->function);
}

static bool visit_symbol(void *context, const struct elf_symbol *symbol)
{
    struct search *search = context;
    if ((symbol->type != STT_FUNC && symbol->type != STT_GNU_IFUNC) ||
        !has_name(search, symbol->name))
        return true;
    search->is_indirect |= symbol->type == STT_GNU_IFUNC;
    for (size_t i = 0; i < search->elf_addrs.count; i++) {
        if (search->elf_addrs.items[i] == symbol->elf_addr)
            return true;
    }
    vector_push(&search->elf_addrs, symbol->elf_addr);
    return search->elf_addrs.count <= SITE_LIMIT;
}

static void search_go_table(struct search *search, struct elf_file *file)
{
    struct go_table *table = go_table_new(file);
    struct go_function function;
    if (table && go_table_find_named(table, search->function, 0, &function))
        vector_push(&search->elf_addrs, function.start);
    if (table)
        go_table_free(table);
}

static void search_file(struct search *search, struct elf_file *file,
                        const struct call_file *opened, const struct event_request *request)
{
    elf_file_each_symbol(file, visit_symbol, search);
    if (!search->elf_addrs.count)
        search_go_table(search, file);
    if (search->elf_addrs.count)
        return;
    struct symbol_search *places =
        symbol_search_new(request->symbol_folders, request->symbol_folder_count);
    struct debug_files debug = { 0 };
    debug_files_find(&debug, file, opened->path, opened->root, places);
    if (debug.separate)
        elf_file_each_symbol(debug.separate, visit_symbol, search);
    if (debug.mini)
        elf_file_each_symbol(debug.mini, visit_symbol, search);
    debug_files_free(&debug);
    symbol_search_free(places);
}

// The kernel writes a breakpoint there, so it must be code.
static void add_file_offset(const struct elf_file *file, u64 elf_addr, u64_vector *out)
{
    for (size_t i = 0; i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            elf_addr - segment->elf_addr < segment->file_size) {
            vector_push(out, elf_addr - segment->elf_addr + segment->file_offset);
            return;
        }
    }
}

// Mangling spells an operator in letters, and breaks up a name at its scopes and templates.
static const char *last_word_of(const char *function)
{
    const char *word = function + strlen(function);
    while (word > function && (isalnum((u8)word[-1]) || word[-1] == '_'))
        word--;
    return strstr(function, "operator") ? "" : word;
}

// The first colon that is not half of C++'s "::", or NULL.
static const char *find_separator(const char *wanted)
{
    const char *colon = strchr(wanted, ':');
    return colon && colon[1] != ':' ? colon : NULL;
}

static struct error *judge(const struct search *search, const struct call_sites *sites,
                           const char *path, bool names_file)
{
    if (search->is_indirect)
        return error_hint(error_new("%s chooses among several versions of %s as it is loaded", path,
                                    search->function),
                          "Name one of them, as a report shows it.");
    if (search->elf_addrs.count > SITE_LIMIT)
        return error_new("%s has more than %d functions of that name", path, SITE_LIMIT);
    if (sites->file_offsets.count)
        return NULL;
    struct error *err = error_new("%s has no function \"%s\"", path, search->function);
    if (names_file)
        return error_hint(err, "It may have been inlined, or the file may be stripped.");
    return error_hint(err, "For a function of a library, give call:FILE:%s.", search->function);
}

struct error *call_sites_find(const char *wanted, const struct event_request *request,
                              struct call_sites *out)
{
    *out = (struct call_sites){ .file_fd = -1 };
    const char *separator = find_separator(wanted);
    const char *function = separator ? separator + 1 : wanted;
    if (!*function || separator == wanted)
        return error_new("it must be call:FUNCTION or call:FILE:FUNCTION");
    scoped(memory_free) char *name =
        separator ? text_format("%.*s", (int)(separator - wanted), wanted) : NULL;
    scoped(call_file_close) struct call_file opened;
    struct error *err = call_file_open(name, request->target, &opened);
    if (err)
        return err;
    struct elf_file *file;
    err = elf_file_open(opened.fd, &file);
    if (err)
        return error_wrap(err, "%s", opened.path);

    scoped(search_free) struct search search = { function, last_word_of(function), .name = { 0 } };
    search_file(&search, file, &opened, request);
    for (size_t i = 0; i < search.elf_addrs.count; i++)
        add_file_offset(file, search.elf_addrs.items[i], &out->file_offsets);
    elf_file_close(file);
    out->file_fd = take_fd(&opened.fd);
    return judge(&search, out, opened.path, separator);
}

void call_sites_free(struct call_sites *sites)
{
    fd_close(&sites->file_fd);
    vector_free(&sites->file_offsets);
}
