#include "analysis/redact/redaction.h"

#include <ctype.h>
#include <string.h>

#include "analysis/redact/command_grammar.h"
#include "analysis/redact/short_command.h"
#include "base/scope.h"
#include "base/text.h"

enum { KERNEL_NAME_MAX_SIZE = 15, TELLING_SIZE = 4 };

struct command_key {
    string_id command, program;
    u64 argument_breaks;
};

struct redactor {
    struct recording *recording;
    struct command_shortener shortener;
    struct map known; // struct command_key -> the short command.
    struct buffer text;
};

static void redactor_free(struct redactor *redactor)
{
    command_shortener_free(&redactor->shortener);
    map_free(&redactor->known);
    buffer_free(&redactor->text);
}

static const char *text_of(const struct redactor *redactor, string_id id)
{
    return tables_text(&redactor->recording->tables, id);
}

static string_id shorten(struct redactor *redactor, struct command_key key)
{
    bool added;
    string_id *known = map_insert(&redactor->known, &key, &added);
    if (added) {
        struct command command = { text_of(redactor, key.command), key.argument_breaks,
                                   text_of(redactor, key.program) };
        command_shorten(&redactor->shortener, command, &redactor->text);
        *known =
            interner_add_text(&redactor->recording->tables.strings, buffer_text(&redactor->text));
    }
    return *known;
}

// setproctitle and its kin also give a thread the start of the new title as its name.
static string_id cut_thread_name(struct redactor *redactor, const struct thread_row *thread)
{
    const struct process_row *process = &redactor->recording->processes.items[thread->process];
    const char *name = text_of(redactor, thread->name);
    const char *arguments = strchr(text_of(redactor, process->command), ' ') ?: "";
    if (strlen(name) > KERNEL_NAME_MAX_SIZE)
        return thread->name;
    for (const char *rest = name; (rest = strchr(rest, ' ')); rest++) {
        bool is_option = rest[1] == '-' && (rest[2] == '-' || isalpha((u8)rest[2]));
        if (is_option || (strlen(rest) > TELLING_SIZE && strstr(arguments, rest)))
            return interner_add(&redactor->recording->tables.strings, name, (size_t)(rest - name));
    }
    return thread->name;
}

static void rename_in_notes(struct redactor *redactor, string_id before, string_id after)
{
    struct recording *recording = redactor->recording;
    for (size_t i = 0; before != after && i < recording->notes.count; i++) {
        const char *note = text_of(redactor, recording->notes.items[i]);
        const char *at = strstr(note, text_of(redactor, before));
        if (!at)
            continue;
        scoped(memory_free) char *text =
            text_format("%.*s%s%s", (int)(at - note), note, text_of(redactor, after),
                        at + strlen(text_of(redactor, before)));
        recording->notes.items[i] = interner_add_text(&recording->tables.strings, text);
    }
}

static string_id shorten_process(struct redactor *redactor, const struct process_row *process)
{
    if (!process->command || text_equal(text_of(redactor, process->runtime), "kernel"))
        return process->command;
    return shorten(redactor, (struct command_key){ process->command, process->program,
                                                   process->argument_breaks });
}

// What the recorder calls a target that it did not start.
static bool is_description(const char *text)
{
    return text_equal(text, "the whole system") || text_starts_with(text, "cgroup ") ||
           (text_starts_with(text, "pid ") &&
            !text[strlen("pid ") + strspn(text + 4, "0123456789")]);
}

// The base name that a short command ends in.
static const char *last_name(const char *command)
{
    return text_base_name(strrchr(command, ' ') ? strrchr(command, ' ') + 1 : command);
}

static bool mentions(const char *command, const char *name)
{
    for (const char *at = command; *name && (at = strstr(at, name)); at++) {
        char after = at[strlen(name)];
        if (at > command && strchr(" /", at[-1]) && (!after || after == ' '))
            return true;
    }
    return false;
}

// The command's first process knows where its arguments end.
static u64 session_breaks(const struct redactor *redactor, const char *command)
{
    const struct recording *recording = redactor->recording;
    for (size_t i = 1; i < recording->processes.count; i++) {
        const struct process_row *process = &recording->processes.items[i];
        if (text_equal(text_of(redactor, process->command), command))
            return process->argument_breaks;
    }
    return 0;
}

// "env KEY=VALUE app" is better known by the process that it became.
static string_id session_title(struct redactor *redactor, string_id id)
{
    const struct recording *recording = redactor->recording;
    const char *command = text_of(redactor, id);
    if (is_description(command))
        return id;
    string_id title =
        shorten(redactor, (struct command_key){ id, 0, session_breaks(redactor, command) });
    if (!command_is_wrapper(last_name(text_of(redactor, title))))
        return title;
    for (size_t i = 1; i < recording->processes.count; i++) {
        const struct process_row *process = &recording->processes.items[i];
        string_id known = shorten_process(redactor, process) ?: process->program;
        const char *name = last_name(text_of(redactor, known));
        if (!command_is_wrapper(name) && mentions(command, name))
            return known;
    }
    return title;
}

void recording_redact(struct recording *recording, const char *spared_thread)
{
    scoped(redactor_free) struct redactor redactor = {
        .recording = recording,
        .known = map_of(struct command_key, string_id),
    };
    command_shortener_init(&redactor.shortener, &recording->tables);
    for (size_t i = 1; i < recording->threads.count; i++) {
        struct thread_row *thread = &recording->threads.items[i];
        if (spared_thread && text_equal(spared_thread, text_of(&redactor, thread->name)))
            continue;
        string_id name = cut_thread_name(&redactor, thread);
        rename_in_notes(&redactor, thread->name, name);
        thread->name = name;
    }
    scoped(map_free) struct map titles = map_of(string_id, string_id);
    for (size_t i = 0; i < recording->files.count; i++) {
        struct recording_file *file = &recording->files.items[i];
        string_id *title = map_insert(&titles, &file->command, NULL);
        file->command = *title = *title ?: session_title(&redactor, file->command);
    }
    for (size_t i = 1; i < recording->processes.count; i++) {
        struct process_row *process = &recording->processes.items[i];
        process->command = shorten_process(&redactor, process);
    }
}
