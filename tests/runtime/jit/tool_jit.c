// tool_jit ROOT UID START_UNIX_NS [JITDUMP]: stands for process 1 in that root folder. For each
// line "ADDRESS TIME" on standard input, in hexadecimal, prints "name|file|line" or "-", then a tab
// and any new problem. A time of 0 means now.
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/jit/jit.h"

int main(int argc, char **argv)
{
    struct root *root = root_of_folder(argv[1], (struct user_credentials){ 0 });
    struct jit_names *names = jit_names_new(strtoull(argv[3], NULL, 10));
    jit_names_set_process(names, 1, root, (u32)strtoul(argv[2], NULL, 10));
    if (argc > 4)
        jit_names_add_dump(names, open(argv[4], O_RDONLY), argv[4], 0);

    scoped(buffer_free) struct buffer answer = { 0 };
    for (char line[64]; fgets(line, sizeof(line), stdin); answer.count = 0) {
        char *rest;
        u64 address = strtoull(line, &rest, 16);
        u64 time_ns = strtoull(rest, NULL, 16) ?: clock_now_ns();
        struct jit_symbol symbol;
        if (jit_names_lookup(names, address, time_ns, &symbol)) {
            text_add_printable(&answer, symbol.name);
            buffer_add_byte(&answer, '|');
            text_add_printable(&answer, symbol.file);
            buffer_printf(&answer, "|%u", symbol.line);
        } else {
            buffer_add_byte(&answer, '-');
        }
        printf("%s\t%s\n", buffer_text(&answer), jit_names_next_problem(names) ?: "");
        fflush(stdout);
    }
    jit_names_end(names);
    puts(jit_names_next_problem(names) ?: "");
    jit_names_free(names);
    root_release(root);
    return 0;
}
