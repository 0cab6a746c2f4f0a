#include "cli/commands.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

extern const struct command record_command, top_command, agent_command, dump_command,
    report_command, view_command, export_command, info_command, doctor_command, diff_command,
    import_command, annotate_command, symbolize_command;

const struct command *const commands[] = {
    &record_command,   &top_command,    &agent_command,     &dump_command, &report_command,
    &annotate_command, &view_command,   &export_command,    &info_command, &doctor_command,
    &diff_command,     &import_command, &symbolize_command, NULL,
};

static void print_help(FILE *out)
{
    fputs("stackline profiles the kernel, native code and language runtimes on one timeline.\n\n"
          "usage: stackline COMMAND [OPTIONS]\n\n",
          out);
    for (size_t i = 0; commands[i]; i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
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
    for (size_t i = 0; commands[i]; i++) {
        if (text_equal(name, commands[i]->name))
            return commands[i];
    }
    return NULL;
}

// `next` is the word after the name, or NULL. A file there is taken for an interpreter's script.
static bool looks_like_program(const char *name, const char *next)
{
    return strchr(name, '/') || text_starts_with(name, "python") ||
           (next && !text_ends_with(next, ".sl") && access(next, F_OK) == 0);
}

static int refuse(const char *name, const char *next)
{
    struct error *err = error_new("unknown command \"%s\"", name);
    if (text_ends_with(name, ".sl"))
        cli_fail(error_hint(err, "To read that recording: stackline report %s", name));
    else if (looks_like_program(name, next))
        cli_fail(error_hint(err, "To profile that program: stackline record -- %s ...", name));
    else
        cli_fail(error_hint(err, "See \"stackline --help\"."));
    return STATUS_USAGE;
}

int commands_run(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    const char *name = argv[1];
    if (text_equal(name, "--help") || text_equal(name, "-h") || text_equal(name, "help")) {
        const struct command *subject = argc > 2 ? find_command(argv[2]) : NULL;
        if (subject)
            command_print_help(subject);
        else
            print_help(stdout);
        return STATUS_OK;
    }
    if (text_equal(name, "--version") || text_equal(name, "-V")) {
        puts("stackline " STACKLINE_VERSION);
        return STATUS_OK;
    }
    const struct command *command = find_command(name);
    return command ? command->run(command, argc - 1, argv + 1) : refuse(name, argv[2]);
}
