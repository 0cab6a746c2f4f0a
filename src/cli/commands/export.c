// stackline export
#include <stdio.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/formats.h"
#include "cli/selection_options.h"

struct export_options {
    const struct format *format;
    const char *path;
    struct selection selection;
};

static void print_help(void)
{
    fputs("usage: stackline export [FILE...] -f FORMAT [-o OUT] [SELECTION]\n\n"
          "Writes recordings (default " DEFAULT_RECORDING "), merged, in another format.\n\n"
          "  -f, --format FORMAT    may be left out where the ending of OUT tells\n"
          "  -o, --output OUT       - is standard output; a name ending in .gz is compressed;\n"
          "                         an existing file is replaced\n\n",
          stdout);
    formats_print_help();
    putchar('\n');
    selection_print_help();
    fputs("\nExamples:\n"
          "  stackline export -o flame.svg\n"
          "  stackline export run.sl -f pprof\n"
          "  stackline export -f folded --root thread | sort\n",
          stdout);
}

static struct error *on_option(void *context, int code, const char *value)
{
    struct export_options *options = context;
    if (code == 'f')
        return formats_parse(value, &options->format);
    if (code != 'o')
        return selection_set(&options->selection, code, value);
    options->path = value;
    return NULL;
}

static struct error *run(const struct export_options *options, const struct command_line *line)
{
    const char *path = options->path ? options->path : options->format->default_path;
    scoped(input_close) struct input input = { 0 };
    scoped(output_close) struct output out = { 0 };
    struct selection selection = options->selection;
    selection.merges_threads = options->format->merges_threads;
    struct error *err =
        input_open_for_export(&input, line->operands, line->operand_count, &selection);
    if (!err)
        err = input_check_output(&input, path);
    if (!err)
        err = format_open(options->format, path, &out);
    if (!err)
        err = format_write(options->format, &input.profile, &out);
    if (!err && !options->path && !text_equal(path, "-"))
        fprintf(stderr, "Wrote %s\n", path);
    if (!err)
        formats_tell_of_source(&selection, out.source_files);
    return err;
}

int command_export(int argc, char **argv)
{
    static const struct option table[] = {
        { "format", required_argument, NULL, 'f' },
        { "output", required_argument, NULL, 'o' },
        SELECTION_OPTIONS,
        { 0 },
    };
    struct export_options options = { 0 };
    struct command_line line = { "export", print_help, table, on_option, .context = &options };
    int status;
    if (!cli_parse(&line, argc, argv, &status))
        return status;

    if (!options.format && options.path)
        options.format = format_by_ending(options.path);
    if (!options.format)
        return cli_fail_usage(line.command, error_new("say which format to write, with -f FORMAT"));
    return cli_finish(run(&options, &line));
}
