#include "cli/options/command.h"

#include <getopt.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"

// getopt's code for a long option is this plus its position, and for a short one its letter.
enum { FIRST_LONG_CODE = 256 };

option_list command_options(const struct command *command)
{
    static const struct option_row help = { "help", 'h', NULL, "show the options",
                                            .command_line_only = true };
    option_list options = option_table_flatten(command->options);
    vector_push(&options, help);
    return options;
}

int command_fail_usage(const struct command *command, struct error *err)
{
    if (!err)
        return STATUS_OK;
    cli_fail(err->hint ? err : error_hint(err, "See \"stackline %s --help\".", command->name));
    return STATUS_USAGE;
}

static struct error *unknown_long_option(const option_list *options, const char *argument)
{
    scoped(memory_free) char *typed =
        text_format("%.*s", (int)strcspn(argument + 2, "="), argument + 2);
    scoped(buffer_free) struct buffer meanings = { 0 };
    const char *near = NULL;
    for (size_t i = 0; *typed && i < options->count; i++) {
        const struct option_row *option = &options->items[i];
        if (text_starts_with(option->name, typed))
            buffer_printf(&meanings, "%s--%s", meanings.count ? " or " : "", option->name);
        if (!near && !option->unlisted && option_name_is_near(typed, option->name))
            near = option->name;
    }
    if (meanings.count)
        return error_new("--%s may be short for %s", typed, buffer_text(&meanings));
    struct error *err = error_new("unknown option %s", argument);
    return near ? error_hint(err, "Did you mean --%s?", near) : err;
}

static struct error *describe_mistake(const option_list *options, int code, const char *argument)
{
    if (code == ':')
        return error_new("%s needs a value", argument);
    if (optopt >= FIRST_LONG_CODE)
        return error_new("%s: that option takes no value", argument);
    return optopt ? error_new("unknown option -%c", optopt)
                  : unknown_long_option(options, argument);
}

static const struct option_row *option_of_code(const option_list *options, int code)
{
    if (code >= FIRST_LONG_CODE)
        return &options->items[code - FIRST_LONG_CODE];
    for (size_t i = 0; i < options->count; i++) {
        if (options->items[i].letter == code)
            return &options->items[i];
    }
    return NULL;
}

bool command_parse(const struct command *command, int argc, char **argv, void *values,
                   struct operands *operands, int *status)
{
    scoped(vector_release) option_list options = command_options(command);
    scoped(vector_release) vector(struct option) long_forms = { 0 };
    scoped(buffer_free) struct buffer letters = { 0 };
    buffer_add_text(&letters, command->operands == COMPLETE_COMMAND ? "+:" : ":");
    for (size_t i = 0; i < options.count; i++) {
        const struct option_row *option = &options.items[i];
        vector_push(&long_forms, (struct option){ option->name, option->argument != NULL, NULL,
                                                  FIRST_LONG_CODE + (int)i });
        if (option->letter)
            buffer_printf(&letters, "%c%s", option->letter, option->argument ? ":" : "");
    }
    vector_push(&long_forms, (struct option){ 0 });

    opterr = 0;
    optind = 0; // Starts afresh.
    for (int code;
         (code = getopt_long(argc, argv, buffer_text(&letters), long_forms.items, NULL)) != -1;) {
        const struct option_row *option = option_of_code(&options, code);
        if (option == &vector_last(&options)) {
            command_print_help(command);
            *status = STATUS_OK;
            return false;
        }
        scoped(memory_free) char *name = option ? text_format("--%s", option->name) : NULL;
        struct error *err = option ? option_set(option, values, name, optarg)
                                   : describe_mistake(&options, code, argv[optind - 1]);
        if (err) {
            *status = command_fail_usage(command, err);
            return false;
        }
    }
    *operands = (struct operands){ argv + optind, (size_t)(argc - optind) };
    return true;
}
