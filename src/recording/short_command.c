#include "recording/short_command.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "recording/command_grammar.h"

enum { PATH_MAX_SPACES = 8 };

// A command line, and the part of it that is still to be read.
struct words {
    const char *command;
    char *copy; // With a NUL for each space.
    vector(const char *) list;
    size_t next;
};

static u64 hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

void command_shortener_init(struct command_shortener *shortener, const struct tables *tables)
{
    *shortener = (struct command_shortener){
        .patterns = map_of(u64, regex_t *),
        .script_paths = map_of(u64, bool),
    };
    for (size_t i = 1; i < tables->functions.count; i++) {
        struct function_row function = tables->functions.items[i];
        if (function.kind != FUNCTION_PYTHON)
            continue;
        bool is_new = true;
        for (const char *rest = tables_text(tables, function.file); rest && is_new;) {
            map_insert(&shortener->script_paths, &(u64){ hash_text(rest) }, &is_new);
            const char *slash = strchr(rest, '/');
            rest = slash ? slash + 1 : NULL;
        }
    }
}

void command_shortener_free(struct command_shortener *shortener)
{
    for (size_t i = 0; i < shortener->compiled.count; i++) {
        regfree(shortener->compiled.items[i]);
        free(shortener->compiled.items[i]);
    }
    vector_free(&shortener->compiled);
    map_free(&shortener->patterns);
    map_free(&shortener->script_paths);
}

static bool matches(struct command_shortener *shortener, const char *pattern, const char *word)
{
    if (!pattern)
        return false;
    regex_t **regex = map_insert(&shortener->patterns, &(u64){ (uintptr_t)pattern }, NULL);
    if (!*regex) {
        scoped(memory_free) char *whole = text_format("^(%s)$", pattern);
        *regex = memory_new(regex_t);
        if (regcomp(*regex, whole, REG_EXTENDED | REG_NOSUB))
            abort(); // The patterns are our own.
        vector_push(&shortener->compiled, *regex);
    }
    return !regexec(*regex, word, 0, NULL, 0);
}

static void words_free(struct words *words)
{
    free(words->copy);
    vector_free(&words->list);
}

// The next `count` words as they were written. The caller frees it.
static char *words_join(const struct words *words, size_t count)
{
    const char *first = words->list.items[words->next];
    const char *last = words->list.items[words->next + count - 1];
    return text_format("%.*s", (int)(last + strlen(last) - first),
                       words->command + (first - words->copy));
}

// How many words a path that starts with the next one may have.
static size_t words_in_reach(const struct words *words)
{
    size_t count = 1;
    while (count <= PATH_MAX_SPACES && words->next + count < words->list.count)
        count++;
    return count;
}

// Not an assignment, an option, a URL or a file of further arguments.
static bool may_be_name(const char *text)
{
    return *text && !strchr("-@", *text) && !strpbrk(text, "=\n") && !strstr(text, "://");
}

// Appends the program, and gives its grammar if the words after it are its arguments.
static const struct command_grammar *take_program(struct words *words, const char *program,
                                                  struct buffer *out)
{
    const char *real_name = text_base_name(program);
    for (size_t count = 1; count <= words_in_reach(words); count++) {
        scoped(memory_free) char *path = words_join(words, count);
        const char *name = text_base_name(path);
        const struct command_grammar *grammar = command_grammar_find(name);
        bool is_real = text_equal(path, program) || (*name && text_equal(name, real_name)) ||
                       (grammar && grammar == command_grammar_find(real_name));
        if (is_real || (count == 1 && !*program && may_be_name(path))) {
            bool is_plain = text_equal(path, program) || (count == 1 && may_be_name(path));
            buffer_add_text(out, is_plain ? path : name);
            words->next = count;
            return grammar;
        }
    }
    buffer_add_text(out, real_name);
    return NULL;
}

// Appends the subject, if the next words spell a Python file that was sampled.
static bool take_sampled_script(const struct command_shortener *shortener,
                                const struct words *words, struct buffer *out)
{
    for (size_t count = 1; count <= words_in_reach(words); count++) {
        scoped(memory_free) char *path = words_join(words, count);
        if (*path && map_find(&shortener->script_paths, &(u64){ hash_text(path) })) {
            buffer_printf(out, " %s", path);
            return true;
        }
    }
    return false;
}

// Where the next word may be the rest of an option, the true subject would come later.
static bool is_subject(struct command_shortener *shortener, const struct command_grammar *grammar,
                       const struct words *words, bool in_doubt)
{
    const char *word = words->list.items[words->next];
    if (!may_be_name(word))
        return false;
    if (!matches(shortener, grammar->subject, word))
        return !in_doubt && !grammar->has_other_files &&
               (grammar->takes_any_name || strchr(word, '/'));
    for (size_t i = words->next + 1; in_doubt && i < words->list.count; i++) {
        const char *later = words->list.items[i];
        if (may_be_name(later) && matches(shortener, grammar->subject, later))
            return false;
    }
    return true;
}

static void take_subject(struct command_shortener *shortener, const struct command_grammar *grammar,
                         struct words *words, struct buffer *out)
{
    for (bool in_doubt = false; words->next < words->list.count; words->next++) {
        const char *word = words->list.items[words->next];
        const char *after =
            words->next + 1 < words->list.count ? words->list.items[words->next + 1] : "";
        if (matches(shortener, grammar->introducer, word)) {
            if (may_be_name(after))
                buffer_printf(out, " %s %s", word, after);
            return;
        }
        if (matches(shortener, grammar->attached, word)) {
            buffer_printf(out, " %s", word);
            return;
        }
        if (matches(shortener, grammar->stopper, word))
            return;
        if (matches(shortener, grammar->valued, word)) {
            words->next++;
        } else if (text_equal(word, "--") || matches(shortener, grammar->flag, word)) {
            continue;
        } else if (matches(shortener, grammar->doubtful, word)) {
            in_doubt = true;
        } else if (grammar->has_sampled_files && take_sampled_script(shortener, words, out)) {
            return;
        } else if (is_subject(shortener, grammar, words, in_doubt)) {
            buffer_printf(out, " %s", word);
            return;
        } else if (!grammar->has_other_files) {
            return;
        }
    }
}

void command_shorten(struct command_shortener *shortener, const char *command, const char *program,
                     struct buffer *out)
{
    scoped(words_free) struct words words = { .command = command, .copy = text_copy(command) };
    for (char *rest = words.copy; rest;)
        vector_push(&words.list, strsep(&rest, " "));
    out->count = 0;
    const struct command_grammar *grammar = take_program(&words, program, out);
    if (grammar)
        take_subject(shortener, grammar, &words, out);
}
