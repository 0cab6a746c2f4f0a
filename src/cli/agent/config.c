#include "cli/agent/config.h"

#include <ctype.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"

#define BLANKS " \t"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static char *skip_blanks(char *text)
{
    return text + strspn(text, BLANKS);
}

static struct error *parse_quoted(char *text, char **out)
{
    char *end = strchr(text + 1, *text);
    if (!end)
        return error_new("the closing quote is missing");
    const char *rest = skip_blanks(end + 1);
    if (*rest && *rest != '#' && *rest != ';')
        return error_new("there is text after the closing quote");
    *end = '\0';
    *out = text + 1;
    return NULL;
}

// Its mark needs a blank before it, since both are also parts of names and addresses.
static bool starts_comment(const char *at, const char *text)
{
    return (*at == '#' || *at == ';') && at > text && isblank((u8)at[-1]);
}

// Taken to the letter, these would name a folder or a label that nobody meant.
static struct error *check_unquoted(const char *value)
{
    static const char *const quotes[] = { "\u201c", "\u201d", "\u201e", "\u2018", "\u2019" };
    for (size_t i = 0; i < array_count(quotes); i++) {
        if (text_starts_with(value, quotes[i]))
            return error_hint(error_new("the value begins with a typographic quote"),
                              "Use straight ones: \" or '.");
    }
    if (text_starts_with(value, "~/") || *value == '$')
        return error_hint(error_new("~ and variables are not expanded in this file"),
                          "Write the value out; or put it in quotes, if it is meant as it stands.");
    return NULL;
}

static struct error *parse_value(char *text, char **out)
{
    char *start = skip_blanks(text);
    if (*start == '"' || *start == '\'')
        return parse_quoted(start, out);
    char *end = start;
    for (char *at = start; *at && !starts_comment(at, text); at++)
        end = isblank((u8)*at) ? end : at + 1;
    *end = '\0';
    *out = start;
    return check_unquoted(start);
}

// They come with what is pasted from a web page, and cannot be told from spaces.
static void replace_no_break_spaces(char *line)
{
    for (const char *at = line; *at; at++, line++) {
        bool is_one = text_starts_with(at, NO_BREAK_SPACE);
        at += is_one;
        *line = (char)(is_one ? ' ' : *at);
    }
    *line = '\0';
}

static struct error *parse_line(char *line, u32 number, config_entries *out)
{
    replace_no_break_spaces(line);
    char *name = skip_blanks(line);
    if (!*name || *name == '#' || *name == ';')
        return NULL;
    if (*name == '[')
        return error_hint(error_new("this file has no sections"), "Remove the line.");
    char *end = name;
    for (; isalnum((u8)*end) || *end == '-' || *end == '_'; end++)
        *end = (char)(*end == '_' ? '-' : tolower((u8)*end));
    char *equals = skip_blanks(end);
    if (end == name || *equals != '=')
        return error_hint(error_new("expected \"name = value\""),
                          "For example: max-disk = 2G. A comment begins with #.");
    *end = '\0';

    char *value = equals;
    struct error *err = parse_value(equals + 1, &value);
    if (err)
        return err;
    if (!*value)
        return error_new("%s has no value", name);
    vector_push(out, (struct config_entry){ text_copy(name), text_copy(value), number });
    return NULL;
}

static struct error *check_encoding(struct bytes line)
{
    for (size_t at = 0, size; at < line.size; at += size) {
        u32 code_point = 0;
        size = text_decode_utf8((struct bytes){ line.data + at, line.size - at }, &code_point);
        if (!size || !code_point)
            return error_hint(error_new("this is not UTF-8 text"), "Save the file as UTF-8.");
    }
    return NULL;
}

// Takes it from `text`, with its ending: LF, CR LF or CR.
static struct bytes next_line(struct bytes *text)
{
    struct bytes line = { text->data, 0 };
    while (line.size < text->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    size_t taken = line.size;
    taken += taken < text->size && text->data[taken] == '\r';
    taken += taken < text->size && text->data[taken] == '\n';
    *text = (struct bytes){ text->data + taken, text->size - taken };
    return line;
}

struct error *config_parse(struct bytes text, const char *file_name, config_entries *out)
{
    size_t mark_size = strlen(BYTE_ORDER_MARK);
    if (text.size >= mark_size && memcmp(text.data, BYTE_ORDER_MARK, mark_size) == 0)
        text = (struct bytes){ text.data + mark_size, text.size - mark_size };
    for (u32 number = 1; text.size; number++) {
        struct bytes line = next_line(&text);
        scoped(memory_free) char *copy = text_format("%.*s", (int)line.size, line.data);
        struct error *err = check_encoding(line);
        if (!err)
            err = parse_line(copy, number, out);
        if (err)
            return error_wrap(err, "%s:%u", file_name, number);
    }
    return NULL;
}

void config_entries_free(config_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++) {
        free(entries->items[i].name);
        free(entries->items[i].value);
    }
    vector_free(entries);
}
