#include "binary/symbols/symbols.h"

#include "base/interner.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/go/go_table.h"
#include "binary/symbols/debug_file.h"
#include "binary/symbols/debug_info.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/stub_names.h"
#include "binary/unwind/unwind.h"

enum { GO_FRAMES_MAX = 64 };

struct demangled {
    const char *name, *signature;
    struct symbol_traits traits;
};

struct symbols {
    struct elf_file *file;
    char *path;
    const struct root *root;
    struct symbol_search *search;
    bool asked;
    bool loaded;
    bool omits_lines;
    bool bad_sections;
    struct go_table *go;
    struct debug_files files;
    struct debug_info *debug;
    struct symbol_table table;
    struct unwind_table *unwind; // For the bounds of functions whose symbols have none.
    struct map demangled;        // Address of a symbol's text -> struct demangled.
    struct interner texts;
    struct buffer name;
};

struct symbols *symbols_new(struct elf_file *file, const char *path, const struct root *root,
                            struct symbol_search *search)
{
    struct symbols *symbols = alloc_new(struct symbols);
    *symbols =
        (struct symbols){ .file = file, .path = text_copy(path), .root = root, .search = search };
    symbols->demangled = map_of(const char *, struct demangled);
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    unwind_table_free(symbols->unwind);
    go_table_free(symbols->go);
    debug_info_free(symbols->debug);
    symbol_table_free(&symbols->table);
    debug_files_free(&symbols->files);
    buffer_free(&symbols->name);
    map_free(&symbols->demangled);
    interner_free(&symbols->texts);
    free(symbols->path);
    free(symbols);
}

void symbols_drop_pages(const struct symbols *symbols)
{
    elf_file_drop_pages(symbols->file);
    const struct elf_file *const others[] = { symbols->files.separate, symbols->files.supplement };
    for (size_t i = 0; i < array_count(others); i++) {
        if (others[i] && others[i]->mapped)
            elf_file_drop_pages(others[i]);
    }
}

void symbols_omit_lines(struct symbols *symbols)
{
    symbols->omits_lines = true;
}

static void load(struct symbols *symbols)
{
    symbols->loaded = true;
    struct debug_files *files = &symbols->files;
    debug_files_find(files, symbols->file, symbols->path, symbols->root, symbols->search);
    struct elf_file *const sources[] = { symbols->file, files->separate, files->mini };
    for (size_t i = 0; i < array_count(sources); i++) {
        if (sources[i])
            symbol_table_add(&symbols->table, sources[i]);
    }
    symbol_table_seal(&symbols->table);
    symbols->bad_sections = !elf_file_sections_readable(symbols->file);
    struct elf_file *debug = files->separate ?: symbols->file;
    if (!symbols->omits_lines && elf_file_has_section(debug, ".debug_info"))
        symbols->debug = debug_info_new(symbols->file, debug, files);
}

static struct unwind_table *unwind_of(struct symbols *symbols)
{
    return symbols->unwind = symbols->unwind ?: unwind_table_new(symbols->file);
}

static bool find_function(struct symbols *symbols, u64 elf_addr, u64 *start)
{
    return unwind_table_function(unwind_of(symbols), elf_addr, start, &(u64){ 0 });
}

// A label names the function that unwind data puts around it. Where there is none, as in much
// assembly, it reaches to the next symbol, unless that one may have been stripped.
static const char *find_label(struct symbols *symbols, u64 elf_addr)
{
    struct symbol_label label;
    u64 start;
    if (!symbol_table_find_label(&symbols->table, elf_addr, &label))
        return NULL;
    if (find_function(symbols, elf_addr, &start))
        return start <= label.elf_addr ? label.name : NULL;
    bool reaches = elf_addr == label.elf_addr ||
                   (label.among_locals && !find_function(symbols, label.elf_addr, &start));
    return reaches ? label.name : NULL;
}

// Adds what a symbol says to what DWARF has said, which is more if it has given a line.
static void identify(struct symbol_frame *frame, const struct table_symbol *symbol,
                     struct symbol_traits traits, const char *signature)
{
    struct symbol_identity *identity = &frame->identity;
    bool is_global = !symbol->unit && !traits.is_clone;
    if (frame->first_line) {
        if (!traits.is_rust) {
            identity->signature = signature;
            identity->is_global |= is_global;
        }
        return;
    }
    *identity = (struct symbol_identity){ .signature = signature };
    // Rust compiles one function into each unit that uses it, always under one symbol.
    identity->is_global = is_global || traits.is_rust;
    if (identity->is_global)
        return;
    identity->is_part = traits.is_clone;
    identity->source = symbol->unit;
    identity->variant = traits.private_number ?: symbol->unit ? symbol->unit_number : 0;
    if (!identity->variant && !traits.is_clone)
        identity->variant = (u32)symbol->elf_addr;
}

static const char *keep_text(struct symbols *symbols, const struct buffer *text)
{
    return interner_keep(&symbols->texts, text->items, text->count);
}

// A function has many addresses, and demangling takes longer than finding its symbol.
static struct demangled demangle_once(struct symbols *symbols, const char *symbol)
{
    struct demangled *known = map_insert(&symbols->demangled, &symbol, NULL);
    if (known->name)
        return *known;
    scoped(buffer_free) struct buffer text = { 0 };
    demangle(symbol, &text);
    known->name = keep_text(symbols, &text);
    text.count = 0;
    known->traits = demangle_traits(symbol, known->name, &text);
    known->signature = keep_text(symbols, &text);
    return *known;
}

// Names the whole function from anything but DWARF, if anything does.
static void name_function(struct symbols *symbols, u64 elf_addr, struct symbol_frame *frame)
{
    struct table_symbol symbol = symbol_table_find_symbol(&symbols->table, elf_addr);
    const char *name = symbol.name;
    const char *target = name ? NULL : stub_plt_target(symbols->file, &symbols->table, elf_addr);
    name = name ?: target ?: find_label(symbols, elf_addr);
    u64 start;
    if (!name && text_equal(symbols->path, "[vdso]") && find_function(symbols, elf_addr, &start))
        name = stub_jumping_to(symbols->file, &symbols->table, start);
    if (!name)
        return;
    struct demangled demangled = demangle_once(symbols, name);
    if (!*demangled.name)
        return;
    frame->name = demangled.name;
    if (target) {
        symbols->name.count = 0;
        buffer_printf(&symbols->name, "%s@plt", demangled.name);
        frame->name = buffer_text(&symbols->name);
    }
    identify(frame, &symbol, demangled.traits, demangled.signature);
}

// Go's own table says all that its DWARF does, and is neither stripped nor compressed.
static struct go_table *go_of(struct symbols *symbols)
{
    if (!symbols->asked)
        symbols->go = go_table_new(symbols->file);
    symbols->asked = true;
    return symbols->go;
}

static bool lookup_go(struct symbols *symbols, u64 elf_addr, symbol_frames *out)
{
    struct go_frame frames[GO_FRAMES_MAX];
    size_t count =
        go_of(symbols) ? go_table_frames(symbols->go, elf_addr, frames, GO_FRAMES_MAX) : 0;
    while (count--) {
        const struct go_frame *frame = &frames[count];
        vector_push(
            out,
            (struct symbol_frame){
                frame->name, frame->file, frame->line, frame->first_line, { .is_global = true } });
    }
    return out->count;
}

void symbols_lookup(struct symbols *symbols, u64 elf_addr, symbol_frames *out)
{
    out->count = 0;
    if (lookup_go(symbols, elf_addr, out))
        return;
    if (!symbols->loaded)
        load(symbols);
    if (symbols->debug)
        debug_info_lookup(symbols->debug, elf_addr, out);
    if (debug_files_have_losses(&symbols->files, symbols->file))
        out->count = 0;
    if (!out->count)
        vector_push(out, (struct symbol_frame){ .name = "", .file = "" });
    // The symbol table has the name that callers know, where DWARF has an internal alias.
    name_function(symbols, elf_addr, &out->items[0]);
    size_t named = 0;
    while (named < out->count && *out->items[named].name)
        named++;
    out->count = named;
}

bool symbol_frame_is_split_off(const struct symbol_frame *outer, const struct symbol_frame *inner)
{
    return outer->line == outer->first_line && outer->first_line == inner->first_line &&
           text_equal(outer->name, inner->name);
}

// If it is not Go's, the symbols have been loaded.
static bool find_go_function(struct symbols *symbols, u64 elf_addr, struct go_function *out)
{
    if (go_of(symbols) && go_table_find(symbols->go, elf_addr, elf_addr + 1, out))
        return true;
    if (!symbols->loaded)
        load(symbols);
    return false;
}

const char *symbols_name(struct symbols *symbols, u64 elf_addr)
{
    struct go_function function;
    if (find_go_function(symbols, elf_addr, &function))
        return function.name;
    struct symbol_frame frame = { .name = "", .file = "" };
    name_function(symbols, elf_addr, &frame);
    return frame.name;
}

bool symbols_have_lines(struct symbols *symbols, u64 elf_addr)
{
    return find_go_function(symbols, elf_addr, &(struct go_function){ 0 }) || symbols->debug;
}

bool symbols_extent(struct symbols *symbols, u64 elf_addr, u64 *start, u64 *end)
{
    struct go_function function;
    if (find_go_function(symbols, elf_addr, &function)) {
        *start = function.start;
        *end = function.end;
        return true;
    }
    struct table_symbol symbol = symbol_table_find_symbol(&symbols->table, elf_addr);
    *start = symbol.elf_addr;
    *end = symbol.elf_addr + symbol.size;
    return symbol.name || unwind_table_function(unwind_of(symbols), elf_addr, start, end);
}

const char *symbols_problem(const struct symbols *symbols)
{
    const struct debug_files *files = &symbols->files;
    if (symbols->bad_sections)
        return "its section headers are corrupt";
    if (symbols->file->bad_symbols)
        return "its symbol table is corrupt";
    if (symbols->go && go_table_corrupt(symbols->go))
        return "its .gopclntab is corrupt";
    if (symbols->debug && debug_files_have_losses(files, symbols->file))
        return "it was deleted or unmounted while it was being read, so some lines and inlined "
               "functions are missing";
    if ((symbols->debug && debug_info_corrupt(symbols->debug)) ||
        (files->separate && files->separate->bad_symbols))
        return "its debug information is corrupt";
    return files->problem;
}
