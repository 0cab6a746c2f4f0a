// tool_unwind FILE [START END]...
//
// Prints the unwind rows of each range, or of all the file's code, one a line: the address in
// hexadecimal, then the fields of the rule. A last line that starts with "problem" names what was
// found corrupt.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/scope.h"
#include "binary/unwind/unwind.h"

enum { BLOCK_SIZE = 1 << 16 };

static void print_range(struct unwind_table *table, u64 start, u64 end)
{
    scoped(vector_release) unwind_rows rows = { 0 };
    for (; start < end; start = (start | (BLOCK_SIZE - 1)) + 1) {
        unwind_table_rows(table, start, min_u64(end, (start | (BLOCK_SIZE - 1)) + 1), &rows);
        for (size_t i = 0; i < rows.count; i++) {
            const struct unwind_rule *rule = &rows.items[i].rule;
            printf("%" PRIx64 " %d %d %d %d %d %d %d %d\n", rows.items[i].elf_addr, rule->kind,
                   rule->cfa_register, rule->flags, rule->cfa_offset, rule->cfa_addend,
                   rule->return_offset, rule->fp_offset, rule->base_offset);
        }
    }
}

int main(int argc, char **argv)
{
    scoped(fd_close) int fd = argc > 1 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    struct elf_file *file;
    if (elf_file_open(fd, &file))
        return 2;
    struct unwind_table *table = unwind_table_new(file);
    for (int i = 2; i + 1 < argc; i += 2)
        print_range(table, strtoull(argv[i], NULL, 0), strtoull(argv[i + 1], NULL, 0));
    for (size_t i = 0; argc == 2 && i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            print_range(table, segment->elf_addr,
                        segment->elf_addr + elf_file_bytes_at(file, segment->elf_addr).size);
    }
    if (unwind_table_problem(table))
        printf("problem %s\n", unwind_table_problem(table));
    unwind_table_free(table);
    elf_file_close(file);
    return 0;
}
