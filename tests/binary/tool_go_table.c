// tool_go_table FILE
//
// For each hexadecimal address on stdin, prints one line with its frames, innermost first. Each is
// NAME, FILE and LINE, and tabs part them all.
#include <fcntl.h>
#include <stdio.h>

#include "base/scope.h"
#include "binary/go/go_table.h"

int main(int argc, char **argv)
{
    scoped(fd_close) int fd = argc > 1 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    struct elf_file *file;
    if (elf_file_open(fd, &file))
        return 2;
    struct go_table *table = go_table_new(file);
    for (char line[32]; table && fgets(line, sizeof(line), stdin);) {
        struct go_frame frames[64];
        size_t count = go_table_frames(table, strtoull(line, NULL, 16), frames, 64);
        for (size_t i = 0; i < count; i++)
            printf("%s%s\t%s\t%u", i ? "\t" : "", frames[i].name, frames[i].file, frames[i].line);
        putchar('\n');
    }
    go_table_free(table);
    elf_file_close(file);
    return 0;
}
