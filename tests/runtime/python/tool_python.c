// Exposes the Python runtime to the tests:
//
//     tool_python file PATH            what is recognised in an ELF file
//     tool_python lines MINOR          for each input line "FIRST_LINE HEX_TABLE", its "END:LINE"s
//     tool_python qualify              for each input line "FIRST_LINE NAME PATH", the qualified
//     name
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/probe.h"
#include "runtime/python/internal.h"
#include "runtime/python/line_table.h"
#include "runtime/python/source.h"

static void print_ranges(const char *label, const text_ranges *ranges)
{
    for (size_t i = 0; i < ranges->count; i++)
        printf("%s %" PRIx64 " %" PRIx64 "\n", label, ranges->items[i].start, ranges->items[i].end);
}

static int describe_file(const char *path)
{
    scoped(fd_close) int fd = file_open_regular(AT_FDCWD, path);
    struct elf_file *elf;
    struct error *err = elf_file_open(fd, &elf);
    if (err) {
        fprintf(stderr, "%s\n", err->message);
        error_free(err);
        return 1;
    }
    struct unwind_table *unwind = unwind_table_new(elf);
    struct runtime_file *found = runtime_files_probe(elf, unwind);
    if (found)
        printf("runtime %s\n", found->title);
    if (found && found->problem) {
        printf("problem %s\n", found->problem);
    } else if (found && found->id == RUNTIME_PYTHON) {
        struct python_file *file = (struct python_file *)found;
        python_find_landmarks(file);
        printf("holder %" PRIx64 "\n", file->holder_addr);
        printf("gil %" PRIx64 "\n", file->gil_pointer_addr);
        print_ranges("eval", &file->eval);
        print_ranges("collector", &file->collector);
    }
    runtime_files_free(found);
    unwind_table_free(unwind);
    elf_file_close(elf);
    return 0;
}

static void decode_lines(u32 minor, u32 first_line, const char *hex)
{
    scoped(buffer_free) struct buffer table = { 0 };
    for (; hex[0] && hex[1]; hex += 2)
        buffer_add_byte(&table, (u8)strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16));
    scoped(vector_release) python_line_ranges ranges = { 0 };
    python_lines_decode(minor, buffer_bytes(&table), first_line, &ranges);
    for (size_t i = 0; i < ranges.count; i++) {
        u32 end = ranges.items[i].end;
        printf("%s%u:%u", i ? " " : "", end,
               python_lines_find(ranges.items, ranges.count, end - 1));
    }
    putchar('\n');
}

static void qualify(u32 first_line, char *rest)
{
    const char *name = strsep(&rest, " ");
    scoped(buffer_free) struct buffer qualifier = { 0 };
    python_add_qualifier(NULL, rest ? rest : "", first_line, name, &qualifier);
    printf("%s%s\n", buffer_text(&qualifier), name);
}

int main(int argc, char **argv)
{
    if (argc == 3 && text_equal(argv[1], "file"))
        return describe_file(argv[2]);
    scoped(memory_free) char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        line[strcspn(line, "\n")] = 0;
        char *rest;
        u32 first_line = (u32)strtoul(line, &rest, 10);
        rest += *rest == ' ';
        if (argc == 3)
            decode_lines((u32)strtoul(argv[2], NULL, 10), first_line, rest);
        else
            qualify(first_line, rest);
    }
    return 0;
}
