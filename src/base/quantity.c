#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/text.h"

struct error *quantity_parse_uint(const char *name, const char *text, u32 least, u32 most, u32 *out)
{
    char *end;
    errno = 0;
    u64 value = strtoull(text, &end, 10);
    if (!isdigit((u8)*text) || *end || errno || value < least || value > most)
        return error_new("%s takes a whole number from %u to %u, not \"%s\"", name, least, most,
                         text);
    *out = (u32)value;
    return NULL;
}

// What follows the decimal number that starts `text`, or NULL if none does.
static const char *parse_decimal(const char *text, double *out)
{
    char *end;
    *out = strtod(text, &end);
    return end != text && end == text + strspn(text, "0123456789.") ? end : NULL;
}

struct error *quantity_parse_percent(const char *name, const char *text, double *out)
{
    const char *end = parse_decimal(text, out);
    if (end && (!*end || text_equal(end, "%")))
        return NULL;
    return error_new("%s takes a percentage such as 5 or 0.5, not \"%s\"", name, text);
}

struct error *quantity_parse_time(const char *name, const char *text, u64 *out_ns)
{
    static const struct {
        const char *suffix;
        double ns;
    } units[] = {
        { "", 1e9 },   { "s", 1e9 },    { "ms", 1e6 },    { "us", 1e3 },
        { "m", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 },
    };

    double value;
    const char *end = parse_decimal(text, &value);
    for (size_t i = 0; end && i < array_count(units); i++) {
        if (text_equal(end, units[i].suffix) && value * units[i].ns < 1e18) {
            *out_ns = (u64)__builtin_llround(value * units[i].ns);
            return NULL;
        }
    }
    return error_new("%s takes a time such as 2, 1.5s, 200ms or 5m, not \"%s\"", name, text);
}

struct error *quantity_parse_size(const char *name, const char *text, u64 *out_bytes)
{
    static const char prefixes[] = "kmgt";

    double value;
    const char *unit = parse_decimal(text, &value);
    unit = unit ? unit + (*unit == ' ') : "?";
    const char *prefix = *unit ? strchr(prefixes, tolower((u8)*unit)) : NULL;
    const char *rest = unit + !!prefix;
    bool is_decimal = strcasecmp(rest, "b") == 0;
    for (const char *step = prefixes; prefix && step <= prefix; step++)
        value *= is_decimal ? 1000 : 1024;
    bool is_binary =
        !*rest || (prefix && (strcasecmp(rest, "i") == 0 || strcasecmp(rest, "ib") == 0));
    if ((!is_decimal && !is_binary) || value >= 1e18)
        return error_new("%s takes a size such as 500M or 2G, not \"%s\"", name, text);
    *out_bytes = (u64)value;
    return NULL;
}

void quantity_add_size(struct buffer *out, u64 bytes)
{
    if (bytes < 1000)
        buffer_printf(out, "%lu bytes", bytes);
    else if (bytes < 999950)
        buffer_printf(out, "%.1f kB", (double)bytes / 1e3);
    else
        buffer_printf(out, "%.1f MB", (double)bytes / 1e6);
}
