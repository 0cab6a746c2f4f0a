#include "analysis/source/source_code.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum { DELIMITER_MAX_SIZE = 16 };

// Each of the following gives the end of what it skips.

static char *skip_past(char *at, const char *closer)
{
    char *found = strstr(at, closer);
    return found ? found + strlen(closer) : strchr(at, 0);
}

static char *skip_escaped(char *at, const char *closer, bool spans_lines)
{
    for (; *at && (spans_lines || *at != '\n'); at++) {
        if (text_starts_with(at, closer))
            return at + strlen(closer);
        if (*at == '\\' && at[1])
            at += text_starts_with(at + 1, "\r\n") ? 2 : 1;
    }
    return at;
}

// R"tag(...)tag" in C++, and r#"..."# in Rust. NULL if none starts here.
static char *skip_raw_string(char *at, enum source_syntax syntax)
{
    char closer[DELIMITER_MAX_SIZE + 3];
    if (syntax == SYNTAX_C && text_starts_with(at, "R\"")) {
        size_t size = strcspn(at + 2, "( \n\"");
        if (size > DELIMITER_MAX_SIZE || at[2 + size] != '(')
            return NULL;
        snprintf(closer, sizeof(closer), ")%.*s\"", (int)size, at + 2);
        return skip_past(at + 2 + size, closer);
    }
    if (syntax != SYNTAX_RUST || *at != 'r')
        return NULL;
    size_t size = strspn(at + 1, "#");
    if (size > DELIMITER_MAX_SIZE || at[1 + size] != '"')
        return NULL;
    snprintf(closer, sizeof(closer), "\"%.*s", (int)size, at + 1);
    return skip_past(at + 2 + size, closer);
}

// NULL if none starts here.
static char *skip_string(char *at, char before, const struct source_language *language)
{
    enum source_syntax syntax = language->syntax;
    if (*at == '`' && syntax == SYNTAX_C_LIKE)
        return skip_past(at + 1, "`");
    if (*at != '"' && *at != '\'')
        return skip_raw_string(at, syntax);
    char triple[] = { *at, *at, *at, 0 };
    if ((language->has_triple_quotes || syntax == SYNTAX_C_LIKE) && text_starts_with(at, triple))
        return skip_escaped(at + 3, triple, true);
    bool is_lifetime =
        syntax == SYNTAX_RUST && (isalpha((u8)at[1]) || at[1] == '_') && at[2] != '\'';
    bool is_in_number = syntax == SYNTAX_C && isxdigit((u8)before) && isxdigit((u8)at[1]);
    if (*at == '\'' && (is_lifetime || is_in_number))
        return NULL;
    return skip_escaped(at + 1, triple + 2, syntax == SYNTAX_RUST && *at == '"');
}

// NULL if none starts here.
static char *skip_comment(char *at, enum source_syntax syntax)
{
    if (syntax == SYNTAX_INDENTED)
        return *at == '#' ? strchrnul(at, '\n') : NULL;
    if (syntax == SYNTAX_C && *at == '#')
        return skip_escaped(at, "\n", false);
    if (text_starts_with(at, "//"))
        return strchrnul(at, '\n');
    return text_starts_with(at, "/*") ? skip_past(at + 2, "*/") : NULL;
}

void source_code_strip(char *text, const struct source_language *language)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (text_starts_with(text, byte_order_mark))
        memset(text, '\f', strlen(byte_order_mark)); // White space that does not indent.
    for (char *at = text; language->syntax != SYNTAX_OTHER && *at;) {
        char *comment_end = skip_comment(at, language->syntax);
        char *end = comment_end ?: skip_string(at, at > text ? at[-1] : ' ', language);
        if (!end) {
            at++;
            continue;
        }
        for (at += !comment_end; at < end; at++) {
            if (*at != '\n')
                *at = comment_end ? ' ' : SOURCE_CODE_FILLER;
        }
    }
}
