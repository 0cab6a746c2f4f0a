// A .dwp package or a .dwo file, as the other half of split.so.
#include <fcntl.h>

#include "base/file.h"
#include "base/scope.h"
#include "binary/symbols/symbols.h"
#include "fuzz.h"

enum { CODE_LIMIT = 1024, STRIDE = 13 };

static void put(const char *name, struct bytes content)
{
    scoped(fd_close) int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    fuzz_check(fd >= 0 && file_write_all(fd, content));
}

void fuzz_one(struct bytes input)
{
    fuzz_confine();
    put("split.so.dwp", input);
    put("split.dwo", input);
    scoped(fd_close) int fd = open("split.so", O_RDONLY | O_CLOEXEC);
    struct elf_file *file;
    fuzz_check(fuzz_succeeded(elf_file_open(fd, &file)));
    struct symbol_search *search = symbol_search_new(NULL, 0);
    struct symbols *symbols = symbols_new(file, "/split.so", NULL, search);
    struct elf_section code = elf_file_section(file, ".text");
    scoped(vector_release) symbol_frames frames = { 0 };
    for (u64 offset = 0; offset < min_u64(code.size, CODE_LIMIT); offset += STRIDE) {
        symbols_lookup(symbols, code.elf_addr + offset, &frames);
        for (size_t i = 0; i < frames.count; i++)
            fuzz_use_text(frames.items[i].name);
    }
    fuzz_use_text(symbols_problem(symbols) ?: "");
    symbols_free(symbols);
    symbol_search_free(search);
    elf_file_close(file);
}
