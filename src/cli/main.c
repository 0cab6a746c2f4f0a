#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"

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
    fputs("\nExamples:\n"
          "  stackline record -- python3 app.py          # what uses the CPU?\n"
          "  stackline record --idle -- python3 app.py   # what does it wait for?\n"
          "  stackline view                              # the last recording, in a browser\n"
          "  stackline dump -p 4242                      # why is it stuck?\n\n"
          "Each command has its own --help.\n",
          out);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < array_count(commands); i++) {
        if (text_equal(name, commands[i].name))
            return &commands[i];
    }
    return NULL;
}

static int refuse(const char *name)
{
    struct error *err = error_new("unknown command \"%s\"", name);
    if (text_ends_with(name, ".sl"))
        cli_fail(error_hint(err, "To read that recording: stackline report %s", name));
    else if (strchr(name, '/') || text_starts_with(name, "python"))
        cli_fail(error_hint(err, "To profile that program: stackline record -- %s ...", name));
    else
        cli_fail(error_hint(err, "See \"stackline --help\"."));
    return STATUS_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    const char *name = argv[1];
    if (text_equal(name, "--help") || text_equal(name, "-h") || text_equal(name, "help")) {
        const struct command *subject = argc > 2 ? find_command(argv[2]) : NULL;
        if (subject)
            return subject->run(2, (char *[]){ argv[2], "--help", NULL });
        print_help(stdout);
        return STATUS_OK;
    }
    if (text_equal(name, "--version") || text_equal(name, "-V")) {
        puts("stackline " STACKLINE_VERSION);
        return STATUS_OK;
    }
    const struct command *command = find_command(name);
    return command ? command->run(argc - 1, argv + 1) : refuse(name);
}
