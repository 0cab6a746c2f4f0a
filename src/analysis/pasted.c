#include "analysis/pasted.h"

#include <ctype.h>
#include <string.h>

#include "analysis/short_name.h"
#include "base/scope.h"
#include "base/text.h"

#define ELLIPSIS "..."

enum { SHORTENED_MIN_SIZE = 16 }; // No column is narrower.

static bool is_shortened(const char *pasted, const char *text)
{
    size_t size = strlen(pasted);
    if (size < SHORTENED_MIN_SIZE || strlen(text) <= size - strlen(ELLIPSIS))
        return false;
    for (size_t head = 0; pasted[head]; head++) {
        if (text_starts_with(pasted + head, ELLIPSIS) &&
            text_ends_with(text, pasted + head + strlen(ELLIPSIS)))
            return true;
        if (pasted[head] != text[head])
            break;
    }
    return false;
}

static bool is_printed(const char *pasted, const char *text)
{
    if (text_equal(pasted, text))
        return true;
    if (!strchr(pasted, '\\'))
        return is_shortened(pasted, text);
    scoped(buffer_free) struct buffer printed = { 0 };
    text_add_printable(&printed, text);
    return text_equal(pasted, buffer_text(&printed)) || is_shortened(pasted, buffer_text(&printed));
}

bool pasted_is(const char *pasted, const char *text)
{
    if (is_printed(pasted, text))
        return true;
    if (!strstr(pasted, ELLIPSIS))
        return false;
    scoped(buffer_free) struct buffer short_name = { 0 };
    name_add_short(&short_name, text);
    return is_printed(pasted, buffer_text(&short_name));
}

bool pasted_is_with_number(const char *pasted, const char *text, const char *before,
                           const char *after, u64 *number)
{
    if (!text_ends_with(pasted, after))
        return false;
    const char *digits = strchr(pasted, 0) - strlen(after);
    while (digits > pasted && isdigit((u8)digits[-1]))
        digits--;
    *number = strtoull(digits, NULL, 10);
    scoped(memory_free) char *whole = text_format("%s%s%lu%s", text, before, *number, after);
    return pasted_is(pasted, whole);
}
