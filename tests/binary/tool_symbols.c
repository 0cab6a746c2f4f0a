// tool_symbols FILE [ROOT [FOLDER...]]: for each hexadecimal address on standard input, prints one
// line of its frames, each as name, file, line and first line, with tabs between all. FILE may be
// a kallsyms file, and ROOT "-".
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/symbols/kallsyms.h"
#include "binary/symbols/symbols.h"

static bool next_address(u64 *address)
{
    char line[64];
    fflush(stdout);
    if (!fgets(line, sizeof(line), stdin))
        return false;
    *address = strtoull(line, NULL, 16);
    return true;
}

static void print_kernel(const char *path)
{
    struct kallsyms *kallsyms = kallsyms_new(path);
    for (u64 address; next_address(&address);) {
        struct kernel_symbol symbol;
        if (kallsyms_lookup(kallsyms, address, &symbol))
            printf("%s\t%s\t0\t0", symbol.name, symbol.module);
        putchar('\n');
    }
    fputs(kallsyms_problem(kallsyms) ?: "", stderr);
    kallsyms_free(kallsyms);
}

static void print_frames(struct symbols *symbols)
{
    scoped(vector_release) symbol_frames frames = { 0 };
    scoped(buffer_free) struct buffer line = { 0 };
    for (u64 address; next_address(&address); line.count = 0) {
        symbols_lookup(symbols, address, &frames);
        for (size_t i = 0; i < frames.count; i++) {
            buffer_add_text(&line, i ? "\t" : "");
            text_add_printable(&line, frames.items[i].name);
            buffer_add_byte(&line, '\t');
            text_add_printable(&line, frames.items[i].file);
            buffer_printf(&line, "\t%u\t%u", frames.items[i].line, frames.items[i].first_line);
        }
        puts(buffer_text(&line));
    }
    fputs(symbols_problem(symbols) ?: "", stderr);
}

static struct error *open_file(const char *path, const struct root *root, struct elf_file **out)
{
    scoped(fd_close) int fd = root_open_file(root, path, 0);
    return fd < 0 ? error_from_errno("open") : elf_file_open(fd, out);
}

int main(int argc, char **argv)
{
    if (text_ends_with(argv[1], "kallsyms")) {
        print_kernel(argv[1]);
        return 0;
    }
    struct root *root = argc > 2 ? root_of_folder(argv[2], (struct user_credentials){ 0 }) : NULL;
    struct elf_file *file = NULL;
    struct error *err = open_file(argv[1], root, &file);
    if (err) {
        fputs(err->message, stderr);
        error_free(err);
        root_release(root);
        return 1;
    }
    struct symbol_search *search =
        symbol_search_new((const char *const *)argv + 3, argc > 3 ? (size_t)argc - 3 : 0);
    struct symbols *symbols = symbols_new(file, argv[1], root, search);
    print_frames(symbols);
    symbols_free(symbols);
    symbol_search_free(search);
    elf_file_close(file);
    root_release(root);
    return 0;
}
