#include "analysis/redact/short_command.h"

#include <string.h>

#include "analysis/redact/command_grammar.h"
#include "base/scope.h"
#include "base/text.h"

enum { PATH_MAX_SPACES = 8 };

// A command line, and the part of it that is still to be read.
struct words {
    const char *command;
    char *copy; // With a NUL after each word.
    vector(const char *) list;
    size_t exact_count; // So many are whole arguments. The rest end at any space.
    size_t next;
};

void command_shortener_init(struct command_shortener *shortener, const struct tables *tables)
{
    *shortener = (struct command_shortener){
        .patterns = map_of(u64, regex_t *),
        .script_paths = map_of(u64, bool),
    };
    for (size_t i = 1; i < tables->functions.count; i++) {
        struct function_row function = tables->functions.items[i];
        if (function.kind != FUNCTION_MANAGED)
            continue;
        bool is_new = true;
        for (const char *rest = tables_text(tables, function.file); rest && is_new;) {
            map_insert(&shortener->script_paths, &(u64){ text_hash(rest) }, &is_new);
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
        *regex = alloc_new(regex_t);
        if (regcomp(*regex, whole, REG_EXTENDED | REG_NOSUB))
            abort(); // The patterns are our own.
        vector_push(&shortener->compiled, *regex);
    }
    return !regexec(*regex, word, 0, NULL, 0);
}

static void words_split(struct words *words, struct command command)
{
    enum { KNOWN_SPACES = 64 };
    *words = (struct words){ .command = command.text, .copy = text_copy(command.text) };
    vector_push(&words->list, words->copy);
    u32 spaces = 0;
    for (char *at = words->copy; (at = strchr(at, ' ')); at++, spaces++) {
        bool is_known = command.argument_breaks && spaces < KNOWN_SPACES;
        if (is_known && !(command.argument_breaks >> spaces & 1))
            continue;
        words->exact_count += is_known;
        *at = 0;
        vector_push(&words->list, at + 1);
    }
    words->exact_count += command.argument_breaks && spaces <= KNOWN_SPACES;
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
    if (words->next < words->exact_count)
        return 1;
    return min_u64(words->list.count - words->next, PATH_MAX_SPACES + 1);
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
        if (is_real || (!*program && count == 1 && may_be_name(path))) {
            bool is_plain = text_equal(path, program) || (!strchr(path, ' ') && may_be_name(path));
            const char *shown = is_plain ? path : name;
            buffer_add(out, shown, is_real ? strlen(shown) : strcspn(shown, " "));
            words->next = count;
            return grammar;
        }
    }
    buffer_add_text(out, real_name);
    return NULL;
}

// Appends the subject, if the next words spell a source file that was sampled.
static bool take_sampled_script(const struct command_shortener *shortener,
                                const struct words *words, struct buffer *out)
{
    for (size_t count = 1; count <= words_in_reach(words); count++) {
        scoped(memory_free) char *path = words_join(words, count);
        if (*path && map_find(&shortener->script_paths, &(u64){ text_hash(path) })) {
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
        return !in_doubt && !grammar->is_strict &&
               (words->next < words->exact_count || strchr(word, '/'));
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
            continue;
        }
        if (text_equal(word, "--") || matches(shortener, grammar->flag, word))
            continue;
        if (matches(shortener, grammar->doubtful, word)) {
            // Only a bare option can have its value in the next argument.
            bool has_value = strchr(word, '=') || (word[1] != '-' && strlen(word) > 2);
            in_doubt |= !has_value || words->next >= words->exact_count;
            continue;
        }
        if (grammar->has_sampled_files && take_sampled_script(shortener, words, out))
            return;
        bool is_found = is_subject(shortener, grammar, words, in_doubt);
        if (is_found)
            buffer_printf(out, " %s", word);
        if (is_found || !grammar->has_other_files)
            return;
    }
}

void command_shorten(struct command_shortener *shortener, struct command command,
                     struct buffer *out)
{
    scoped(words_free) struct words words;
    words_split(&words, command);
    out->count = 0;
    const struct command_grammar *grammar = take_program(&words, command.program, out);
    if (grammar)
        take_subject(shortener, grammar, &words, out);
}
