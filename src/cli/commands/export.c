// stackline export
#include <stdio.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/common/formats.h"
#include "cli/common/input.h"
#include "cli/common/selection_options.h"
#include "cli/options/command.h"

struct export_options {
    const struct format *format;
    const char *path;
    struct selection selection;
};

static struct error *set_format(void *values, const char *name, const char *text)
{
    struct export_options *options = values;
    return formats_parse(text, &options->format);
}

#define OPTION_VALUES struct export_options
static const struct option_row option_table[] = {
    { "format", 'f', "FORMAT", "what to write; may be left out where the ending of OUT tells",
      .choice_at = formats_name_at, .apply = set_format },
    { "output", 'o', "OUT",
      "where to write; - is standard output; a name ending in .gz is compressed; an existing file "
      "is replaced",
      SETS_FILE(path) },
    { FROM_GROUP(selection_options, selection), .title = "Selection" },
    { 0 },
};
#undef OPTION_VALUES

static struct error *run(const struct export_options *options, struct operands operands)
{
    const char *path = options->path ? options->path : options->format->default_path;
    scoped(input_close) struct input input = { 0 };
    scoped(output_close) struct output out = { 0 };
    struct selection selection = options->selection;
    selection.merges_threads = options->format->merges_threads;
    struct error *err = input_open_for_export(&input, operands.items, operands.count, &selection);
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

static int run_command(const struct command *command, int argc, char **argv)
{
    struct export_options options = { 0 };
    struct operands operands;
    int status;
    if (!command_parse(command, argc, argv, &options, &operands, &status))
        return status;

    if (!options.format && options.path)
        options.format = format_by_ending(options.path);
    if (!options.format)
        return command_fail_usage(command, error_new("say which format to write, with -f FORMAT"));
    return cli_finish(run(&options, operands));
}

const struct command export_command = {
    .name = "export",
    .summary = "write a recording in another format",
    .usage = "[FILE...] -f FORMAT [-o OUT] [SELECTION]",
    .description = "Writes recordings (default " DEFAULT_RECORDING "), merged, in another format.",
    .options = option_table,
    .operands = COMPLETE_FILE,
    .appendix = &formats_appendix,
    .examples = "stackline export -o flame.svg\n"
                "stackline export run.sl -f pprof\n"
                "stackline export -f folded --root thread | sort",
    .run = run_command,
};
