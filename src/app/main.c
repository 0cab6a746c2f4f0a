#include <stdio.h>

#include "app/cli.h"
#include "app/commands.h"
#include "base/text.h"

static const struct command {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    { "record", "profile a command, a process, a cgroup or the whole system", command_record },
    { "top", "watch where the time goes, live", command_top },
    { "agent", "profile all the time, into a folder or to a server", command_agent },
    { "dump", "show what every thread of a process or a core file is doing", command_dump },
    { "report", "say where the time went", command_report },
    { "view", "open a recording in your browser", command_view },
    { "export", "write a recording in another format", command_export },
    { "info", "say what a recording holds, and how far to trust it", command_info },
    { "doctor", "say which engines work here, and what stands in the way", command_doctor },
    { "diff", "say what got slower and faster between two recordings", command_diff },
    { "import", "make a recording from a perf.data", command_import },
};

static void print_help(FILE *out)
{
    fputs("stackline profiles kernel, native and Python code on one timeline.\n\n"
          "usage: stackline COMMAND [OPTIONS]\n\n",
          out);
    for (size_t i = 0; i < array_count(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\nStart with \"stackline record -- python3 app.py\". Each command has its own --help.\n",
          out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    const char *name = argv[1];
    if (text_equal(name, "--help") || text_equal(name, "-h") || text_equal(name, "help")) {
        print_help(stdout);
        return STATUS_OK;
    }
    if (text_equal(name, "--version") || text_equal(name, "-V")) {
        puts("stackline " STACKLINE_VERSION);
        return STATUS_OK;
    }
    for (size_t i = 0; i < array_count(commands); i++) {
        if (text_equal(name, commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
    }
    cli_fail(error_hint(error_new("unknown command \"%s\"", name), "See \"stackline --help\"."));
    return STATUS_USAGE;
}
