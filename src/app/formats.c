#include "app/formats.h"

#include <stdio.h>

#include "base/scope.h"

void formats_print_help(void)
{
    puts("Formats:");
    for (size_t i = 0; format_at(i); i++) {
        const struct format *format = format_at(i);
        printf("  %-12s %-18s %s\n", format->name, format->endings[0] ? format->endings[0] : "",
               format->summary);
    }
}

struct error *formats_parse(const char *name, const struct format **out)
{
    *out = format_by_name(name);
    if (*out)
        return NULL;
    scoped(buffer_free) struct buffer names = { 0 };
    for (size_t i = 0; format_at(i); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", format_at(i)->name);
    return error_hint(error_new("unknown format \"%s\"", name), "The formats are %s.",
                      buffer_text(&names));
}
