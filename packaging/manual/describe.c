// describe_commands FILE: writes the commands and their tables of options as JSON, for make.py.
#include "base/scope.h"
#include "cli/commands.h"
#include "export/encode/json.h"

static const char *const completion_names[] = {
    [COMPLETE_NOTHING] = "", [COMPLETE_FILE] = "file", [COMPLETE_FOLDER] = "folder",
    [COMPLETE_PID] = "pid",  [COMPLETE_USER] = "user", [COMPLETE_COMMAND] = "command",
};

static void put_text(struct json *json, const char *key, const char *text)
{
    json_put_text(json, key, text ? text : "");
}

static void put_option(struct json *json, const struct option_row *option)
{
    scoped(buffer_free) struct buffer choices = { 0 };
    option_add_choices(&choices, option);
    json_begin_object(json);
    put_text(json, "name", option->name);
    put_text(json, "letter", (char[]){ option->letter, 0 });
    put_text(json, "value", option->argument);
    put_text(json, "text", option->help);
    put_text(json, "title", option->title);
    put_text(json, "choices", buffer_text(&choices));
    put_text(json, "completes", completion_names[option->completes]);
    json_put_bool(json, "unlisted", option->unlisted);
    json_end_object(json);
}

static void put_command(struct json *json, const struct command *command)
{
    scoped(buffer_free) struct buffer appendix = { 0 };
    if (command->appendix)
        command->appendix->add_lines(&appendix);
    json_begin_object(json);
    put_text(json, "name", command->name);
    put_text(json, "summary", command->summary);
    put_text(json, "usage", command->usage);
    put_text(json, "description", command->description);
    put_text(json, "operand", completion_names[command->operands]);
    put_text(json, "notes", command->notes);
    put_text(json, "appendix_title", command->appendix ? command->appendix->title : NULL);
    put_text(json, "appendix", buffer_text(&appendix));
    put_text(json, "examples", command->examples);

    scoped(vector_release) option_list options = command_options(command);
    json_key(json, "options");
    json_begin_array(json);
    for (size_t i = 0; i < options.count; i++)
        put_option(json, &options.items[i]);
    json_end_array(json);
    json_end_object(json);
}

int main(int argc, char **argv)
{
    scoped(output_close) struct output out = { 0 };
    if (cli_fail(output_open(&out, argc > 1 ? argv[1] : "-", false)) != STATUS_OK)
        return STATUS_FAILURE;
    struct json json = { .out = &out };
    json_begin_object(&json);
    put_text(&json, "version", STACKLINE_VERSION);
    json_key(&json, "commands");
    json_begin_array(&json);
    for (size_t i = 0; commands[i]; i++)
        put_command(&json, commands[i]);
    json_end_array(&json);
    json_end_object(&json);
    return cli_fail(output_finish(&out));
}
