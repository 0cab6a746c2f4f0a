// Lays out a command's --help.
#include <stdio.h>
#include <string.h>

#include "base/scope.h"
#include "cli/options/command.h"

enum { LINE_WIDTH = 90, HELP_COLUMN = 25, GAP = 2 };

// Adds the words of one line of `text` to a line that has reached `column`, and indents those that
// follow as far. Returns the next line of `text`.
static const char *add_wrapped(struct buffer *out, const char *text, size_t column)
{
    for (size_t used = column; *text && *text != '\n'; text += *text == ' ') {
        size_t size = strcspn(text, " \n");
        if (used > column && used + 1 + size > LINE_WIDTH) {
            buffer_printf(out, "\n%*s", (int)column, "");
            used = column;
        }
        bool is_first = used == column;
        buffer_printf(out, "%s%.*s", is_first ? "" : " ", (int)size, text);
        used += !is_first + size;
        text += size;
    }
    buffer_add_byte(out, '\n');
    return text + (*text == '\n');
}

static void add_usage(struct buffer *out, const struct command *command)
{
    for (const char *form = command->usage; *form;) {
        size_t start = out->count;
        buffer_printf(out, "%-6s stackline %s ", form == command->usage ? "usage:" : "",
                      command->name);
        form = add_wrapped(out, form, out->count - start);
    }
}

static void add_option(struct buffer *out, const struct option_row *option)
{
    size_t start = out->count;
    if (option->letter)
        buffer_printf(out, "  -%c, --%s", option->letter, option->name);
    else
        buffer_printf(out, "      --%s", option->name);
    if (option->argument)
        buffer_printf(out, " %s", option->argument);
    size_t used = out->count - start;
    if (used + GAP > HELP_COLUMN)
        buffer_printf(out, "\n%*s", HELP_COLUMN, "");
    else
        buffer_printf(out, "%*s", (int)(HELP_COLUMN - used), "");
    add_wrapped(out, option->help, HELP_COLUMN);
}

static void add_options(struct buffer *out, const struct command *command)
{
    scoped(vector_release) option_list options = option_table_flatten(command->options);
    for (size_t i = 0; i < options.count; i++) {
        const struct option_row *option = &options.items[i];
        if (option->unlisted)
            continue;
        if (option->title)
            buffer_printf(out, "\n%s:\n", option->title);
        else if (!i)
            buffer_add_byte(out, '\n');
        add_option(out, option);
    }
}

void command_print_help(const struct command *command)
{
    scoped(buffer_free) struct buffer out = { 0 };
    add_usage(&out, command);
    buffer_add_byte(&out, '\n');
    add_wrapped(&out, command->description, 0);
    add_options(&out, command);
    if (command->notes) {
        buffer_add_byte(&out, '\n');
        add_wrapped(&out, command->notes, 0);
    }
    if (command->appendix) {
        buffer_printf(&out, "\n%s:\n", command->appendix->title);
        command->appendix->add_lines(&out);
    }
    buffer_add_text(&out, "\nExamples:\n");
    for (const char *example = command->examples; *example;) {
        buffer_add_text(&out, "  ");
        example = add_wrapped(&out, example, GAP);
    }
    fputs(buffer_text(&out), stdout);
}
