// An ELF file, as a source of names: symbols, stubs, DWARF with its line tables, and .gopclntab.
#include "base/scope.h"
#include "binary/symbols/symbols.h"
#include "fuzz.h"

enum { CODE_LIMIT = 1024, STRIDE = 13, SEGMENT_LIMIT = 8 };

static void look_up(struct symbols *symbols, const struct elf_segment *segment)
{
    scoped(vector_release) symbol_frames frames = { 0 };
    for (u64 offset = 0; offset < min_u64(segment->memory_size, CODE_LIMIT); offset += STRIDE) {
        symbols_lookup(symbols, segment->elf_addr + offset, &frames);
        for (size_t i = 0; i < frames.count; i++) {
            fuzz_use_text(frames.items[i].name);
            fuzz_use_text(frames.items[i].file);
        }
    }
}

void fuzz_one(struct bytes input)
{
    struct elf_file *file;
    if (!fuzz_succeeded(elf_file_from_bytes(input, &file)))
        return;
    fuzz_confine();
    struct root *root = root_of_folder(".", (struct user_credentials){ 0 });
    struct symbol_search *search = symbol_search_new(NULL, 0);
    struct symbols *symbols = symbols_new(file, "/input", root, search);
    for (size_t i = 0; i < min_u64(file->segments.count, SEGMENT_LIMIT); i++) {
        if (file->segments.items[i].type == PT_LOAD && file->segments.items[i].flags & PF_X)
            look_up(symbols, &file->segments.items[i]);
    }
    fuzz_use_text(symbols_problem(symbols) ?: "");
    symbols_free(symbols);
    root_release(root);
    symbol_search_free(search);
    elf_file_close(file);
}
