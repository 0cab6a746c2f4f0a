#include "analysis/source/source_excerpt.h"

#include <string.h>

#include "base/scope.h"

// A longer line is data, or a whole minified program.
enum { LINE_MAX_SIZE = 1000, SEARCH_MAX_LINES = 500 };

struct cutter {
    const struct profile *profile;
    struct source_outline outline;
    bool has_changed;
    bool *is_shown;       // By line.
    struct map functions; // Function id -> its line_range, where it was found last.
};

static void cutter_free(struct cutter *cutter)
{
    source_outline_free(&cutter->outline);
    free(cutter->is_shown);
    map_free(&cutter->functions);
}

static bool range_holds(struct line_range range, u32 line)
{
    return range.first <= line && line <= range.last;
}

// Of what is defined inside it, only the heading is the function's own.
static void show_function(struct cutter *cutter, struct line_range range)
{
    for (u32 line = range.first; line <= range.last; line++) {
        struct line_range inner;
        bool is_inner =
            line > range.first && source_outline_definition(&cutter->outline, line, &inner);
        if (!cutter->outline.steps_left)
            return;
        cutter->is_shown[line] |= !is_inner || inner.last > line;
        line = is_inner ? inner.last : line;
    }
}

// Generated code tells no first line, so there the definition is looked for above the frame's.
static bool find_function(struct cutter *cutter, struct frame_row frame, struct line_range *out)
{
    const struct tables *tables = cutter->profile->tables;
    struct function_row function = tables->functions.items[frame.function];
    const char *name = tables_text(tables, function.name);
    if (function.first_line)
        return function.first_line <= frame.line &&
               source_outline_function(&cutter->outline, name, function.first_line, out) &&
               frame.line <= out->last;
    for (u32 up = 0; up < min_u64(frame.line, SEARCH_MAX_LINES); up++) {
        if (source_outline_function(&cutter->outline, name, frame.line - up, out))
            return range_holds(*out, frame.line);
    }
    return false;
}

static void show_frame(struct cutter *cutter, struct frame_row frame)
{
    struct line_range *known = map_insert(&cutter->functions, &frame.function, NULL);
    struct line_range found;
    if (!range_holds(*known, frame.line) && find_function(cutter, frame, &found)) {
        show_function(cutter, found);
        *known = found;
    }
    // Under --function a module's line is its first, and in a changed file any line is another.
    if (cutter->profile->selection.lines == LINES_CURRENT && !cutter->has_changed &&
        frame.line <= cutter->outline.line_count)
        cutter->is_shown[frame.line] = true;
}

static void add_range(struct source_excerpt *excerpt, u32 first, u32 last)
{
    if (excerpt->ranges.count && vector_last(&excerpt->ranges).last + 1 == first)
        vector_last(&excerpt->ranges).last = last;
    else
        vector_push(&excerpt->ranges, (struct line_range){ first, last });
}

// Blank lines alone make no gap.
static void copy_lines(const struct cutter *cutter, const char *text, struct source_excerpt *out)
{
    const u32 *starts = cutter->outline.line_starts.items;
    u32 last_left_out = 0, last_shown = 0;
    for (u32 line = 1; line <= cutter->outline.line_count; line++) {
        const char *start = text + starts[line];
        size_t size = starts[line + 1] - starts[line];
        bool is_blank = strspn(start, " \t\r") + 1 >= size && start[size - 1] == '\n';
        if (is_blank || !cutter->is_shown[line] || size > LINE_MAX_SIZE) {
            buffer_add_byte(&out->text, '\n');
            last_left_out = is_blank ? last_left_out : line;
            continue;
        }
        buffer_add(&out->text, start, size);
        add_range(out, last_left_out > last_shown ? line : last_shown + 1, line);
        last_shown = line;
    }
    if (last_shown > last_left_out)
        vector_last(&out->ranges).last = cutter->outline.line_count;
}

void source_excerpt_make(struct source_excerpt *excerpt, const struct profile *profile,
                         const u32_vector *frames, const char *text, bool has_changed)
{
    const struct tables *tables = profile->tables;
    scoped(cutter_free) struct cutter cutter = {
        .profile = profile,
        .has_changed = has_changed,
        .functions = map_of(function_id, struct line_range),
    };
    const char *path = tables_text(tables, tables->frames.items[frames->items[0]].file);
    source_outline_init(&cutter.outline, path, text);
    cutter.is_shown = alloc_zeroed((size_t)cutter.outline.line_count + 1, sizeof(bool));
    for (size_t i = 0; i < frames->count; i++)
        show_frame(&cutter, tables->frames.items[frames->items[i]]);
    *excerpt = (struct source_excerpt){ 0 };
    copy_lines(&cutter, text, excerpt);
}

void source_excerpt_free(struct source_excerpt *excerpt)
{
    buffer_free(&excerpt->text);
    vector_free(&excerpt->ranges);
}
