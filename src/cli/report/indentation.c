#include "cli/report/indentation.h"

#include "base/alloc.h"
#include "base/scope.h"

enum { INDENT_MAX_LEVELS = 24 };

bool *outline_find_followed(const struct ranking *outline)
{
    bool *followed = alloc_zeroed(outline->rows.count + 1, sizeof(bool));
    scoped(vector_release) vector(bool) seen = { 0 }; // By depth.
    for (size_t i = outline->rows.count; i--;) {
        vector_resize(&seen, outline->rows.items[i].depth + 1);
        followed[i] = vector_last(&seen);
        vector_last(&seen) = true;
    }
    return followed;
}

void indentation_free(struct indentation *indentation)
{
    buffer_free(&indentation->bars);
    vector_free(&indentation->sizes);
    buffer_free(&indentation->text);
}

const char *indentation_next(struct indentation *indentation, u32 depth, bool forked, bool followed)
{
    vector_resize(&indentation->sizes, depth + 2);
    struct buffer *bars = &indentation->bars;
    bars->count = indentation->sizes.items[depth];
    indentation->text.count = 0;
    if (bars->count > 3 * INDENT_MAX_LEVELS)
        buffer_printf(&indentation->text, "%.*s[%u] ", 3 * INDENT_MAX_LEVELS, bars->items, depth);
    else
        buffer_add(&indentation->text, bars->items, bars->count);
    if (forked) {
        buffer_add_text(&indentation->text, followed ? "|- " : "`- ");
        buffer_add_text(bars, followed ? "|  " : "   ");
    }
    indentation->sizes.items[depth + 1] = (u32)bars->count;
    return buffer_text(&indentation->text);
}
