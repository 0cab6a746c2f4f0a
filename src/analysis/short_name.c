#include "analysis/short_name.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { LONGEST_WHOLE_NAME = 80, LONGEST_WHOLE_ARGUMENTS = 24 };

// Not the `<` of an operator, nor that with which Rust begins `<T as Trait>::method`.
static bool opens_arguments(const char *name, const char *at)
{
    if (at == name || (*at != '<' && *at != '['))
        return false;
    if (at - name >= (ptrdiff_t)strlen("operator") &&
        text_starts_with(at - strlen("operator"), "operator"))
        return false;
    return isalnum((u8)at[-1]) || at[-1] == '_' ||
           (at[-1] == ':' && !text_starts_with(at, "<impl "));
}

// The bracket that closes the one at `open`, or NULL.
static const char *closing_bracket(const char *open)
{
    char close = *open == '<' ? '>' : ']';
    size_t depth = 0;
    for (const char *at = open; *at; at++) {
        if (*at == *open)
            depth++;
        else if (*at == close && at[-1] != '-' && !--depth)
            return at;
    }
    return NULL;
}

void name_add_short(struct buffer *out, const char *name)
{
    const char *copied = name;
    for (const char *at = strlen(name) > LONGEST_WHOLE_NAME ? name : ""; *at; at++) {
        if (!opens_arguments(name, at))
            continue;
        const char *close = closing_bracket(at);
        if (!close)
            break;
        if (close - at > LONGEST_WHOLE_ARGUMENTS) {
            buffer_add(out, copied, (size_t)(at + 1 - copied));
            buffer_add_text(out, "...");
            copied = close;
        }
        at = close;
    }
    buffer_add_text(out, copied);
}
