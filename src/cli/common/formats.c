#include "cli/common/formats.h"

#include <stdio.h>

#include "base/scope.h"
#include "base/text.h"

static void add_format_lines(struct buffer *out)
{
    for (size_t i = 0; format_at(i); i++) {
        const struct format *format = format_at(i);
        buffer_printf(out, "  %-12s %-18s %s\n", format->name,
                      format->endings[0] ? format->endings[0] : "", format->summary);
    }
}

const struct help_appendix formats_appendix = { "Formats", add_format_lines };

const char *formats_name_at(size_t index)
{
    return format_at(index) ? format_at(index)->name : NULL;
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

void formats_tell_of_source(const struct selection *selection, u32 file_count)
{
    if (file_count && selection->source == SOURCE_WHOLE)
        fprintf(stderr, "The page holds %u whole source file%s; --source sampled holds less.\n",
                file_count, text_plural(file_count));
    else if (file_count)
        fprintf(stderr,
                "The page holds the source of the sampled functions, from %u file%s; --source none "
                "leaves it out.\n",
                file_count, text_plural(file_count));
}
