#include "analysis/focus.h"

#include <regex.h>

#include "analysis/identity/paths.h"
#include "analysis/pasted.h"
#include "base/scope.h"
#include "base/text.h"

enum { IS_ROW = 1, IS_CALLER = 2, IS_CALLEE = 4 };

// How a row can fit a frame. Only the frames that it fits best are its own.
enum fit {
    FIT_NONE,
    FIT_FIRST_LINE, // As -F spells it.
    FIT_RESPELLED,  // As another recording or another option spells it.
    FIT_EXACT,
};

enum { WAIT_SPLITS_MAX = 8 };

static bool has_operators(const char *text)
{
    return strpbrk(text, "()[]{}*+?|^$\\") != NULL;
}

static bool skip(const char **text, const char *prefix)
{
    bool found = text_starts_with(*text, prefix);
    *text += found ? strlen(prefix) : 0;
    return found;
}

// `place` is what stood in a label's brackets: "libfoo.so, src/a.c:42", or some of that.
static enum fit fit_place(const struct profile *profile, struct frame_row frame, char *place)
{
    const struct tables *tables = profile->tables;
    struct function_row function = tables->functions.items[frame.function];
    const char *module = tables_text(tables, tables->modules.items[function.module].path);
    char *comma = strstr(place, ", ");
    if (comma && function.kind != FUNCTION_MANAGED) {
        *comma = 0;
        if (!path_has_tail(module, place))
            return FIT_NONE;
        place = comma + strlen(", ");
    }
    char *colon = strrchr(place, ':'), *end = NULL;
    u64 line = colon ? strtoull(colon + 1, &end, 10) : 0;
    if (line && !*end)
        *colon = 0;
    else
        line = 0;
    if (!path_has_tail(module, place) && !path_has_tail(tables_text(tables, frame.file), place) &&
        !path_has_tail(profile_identity(profile, frame.function).source, place) &&
        !text_equal(tables_text(tables, function.short_file), place))
        return FIT_NONE;
    if (!line || line == frame.line)
        return FIT_RESPELLED;
    return line == function.first_line ? FIT_FIRST_LINE : FIT_NONE;
}

// Each part of a spelling may be there or not, and a path may be any tail of the true one.
static enum fit fit_parts(const struct profile *profile, struct frame_row frame, const char *row)
{
    struct function_identity identity = profile_identity(profile, frame.function);
    if (!skip(&row, identity.name))
        return FIT_NONE;
    skip(&row, identity.signature);
    if (skip(&row, "#") && strtoul(row, (char **)&row, 10) != identity.spelling.number)
        return FIT_NONE;
    if (identity.kind == FUNCTION_KERNEL && !skip(&row, "_[k]"))
        return FIT_NONE;
    if (!*row)
        return FIT_RESPELLED;
    if (!skip(&row, " (") || !text_ends_with(row, ")"))
        return FIT_NONE;
    scoped(memory_free) char *place = text_format("%.*s", (int)strlen(row) - 1, row);
    return fit_place(profile, frame, place);
}

// Spares most frames the spelling of their labels.
static bool may_start_with(const char *row, const char *name)
{
    const char *start = row;
    for (; *name && *row == *name; name++)
        row++;
    return !*name || *row == '\\' || *row == '.' || (row > start && row[-1] == '.');
}

static enum fit fit_frame(const struct profile *profile, frame_id id, const char *row,
                          struct buffer *label)
{
    struct frame_row frame = profile->tables->frames.items[id];
    struct function_row function = profile->tables->functions.items[frame.function];
    if (function.kind != FUNCTION_MARK && !profile_is_program_code(profile, frame.function) &&
        text_equal(row, profile_module_label(profile, frame.function)))
        return FIT_EXACT;
    if (!may_start_with(row, tables_text(profile->tables, function.name)))
        return FIT_NONE;
    label->count = 0;
    profile_function_label(profile, frame.function, label);
    if (pasted_is(row, buffer_text(label)))
        return FIT_EXACT;
    if (profile->selection.lines == LINES_FIRST)
        frame.line = function.first_line;
    label->count = 0;
    profile_place_label(profile, frame, label);
    return pasted_is(row, buffer_text(label)) ? FIT_EXACT : fit_parts(profile, frame, row);
}

// Sets `bit` for the frames of a row. False if there are none.
static bool mark_row(struct focus *focus, const struct profile *profile, const char *row, u8 bit)
{
    scoped(memory_free) u8 *fits = alloc_zeroed(focus->by_frame.count, 1);
    scoped(buffer_free) struct buffer label = { 0 };
    u8 best = FIT_NONE;
    for (frame_id id = 1; id < focus->by_frame.count; id++) {
        fits[id] = fit_frame(profile, id, row, &label);
        best = (u8)max_u64(best, fits[id]);
    }
    for (frame_id id = 1; id < focus->by_frame.count; id++) {
        focus->by_frame.items[id] &= (u8)~bit;
        focus->by_frame.items[id] |= best && fits[id] == best ? bit : 0;
    }
    return best;
}

static bool mark_wait(struct focus *focus, const struct profile *profile)
{
    const char *in = focus->row;
    for (u32 i = 0; i < WAIT_SPLITS_MAX && (in = strstr(in, " in ")); i++, in++) {
        scoped(memory_free) char *caller = text_format("%.*s", (int)(in - focus->row), focus->row);
        if (mark_row(focus, profile, caller, IS_CALLER) &&
            mark_row(focus, profile, in + strlen(" in "), IS_CALLEE))
            return true;
    }
    return false;
}

// An expression is also tried on the spelling that the frame would have without its namesakes, so
// that what it selects does not depend on what else was sampled.
static bool expression_matches(const regex_t *expression, const struct profile *profile,
                               frame_id id, struct buffer *label)
{
    label->count = 0;
    profile_frame_label(profile, id, label);
    if (regexec(expression, buffer_text(label), 0, NULL, 0) == 0)
        return true;
    size_t size = label->count;
    struct frame_row frame = profile->tables->frames.items[id];
    struct function_row function = profile->tables->functions.items[frame.function];
    struct spelling plain = { "", "", .file = "" };
    if (function.kind == FUNCTION_MANAGED && function.file) {
        bool full = profile->selection.full_filenames || !function.short_file;
        plain.file = tables_text(profile->tables, full ? function.file : function.short_file);
        plain.line = frame.line;
    }
    label->count = 0;
    spelling_write(tables_text(profile->tables, function.name), function.kind, plain, label);
    return label->count != size && regexec(expression, buffer_text(label), 0, NULL, 0) == 0;
}

static struct error *mark_expression(struct focus *focus, const struct profile *profile,
                                     const char *option, const char *text)
{
    regex_t expression;
    int code = regcomp(&expression, text, REG_EXTENDED | REG_NOSUB);
    if (code) {
        char reason[128];
        regerror(code, &expression, reason, sizeof(reason));
        return error_new("%s \"%s\" is no row of a report, and is not a regular expression: %s",
                         option, text, reason);
    }
    scoped(buffer_free) struct buffer label = { 0 };
    for (frame_id id = 1; id < focus->by_frame.count; id++)
        focus->by_frame.items[id] |=
            expression_matches(&expression, profile, id, &label) ? IS_ROW : 0;
    regfree(&expression);
    return NULL;
}

// Without a tree's twigs, the line that calls it, or the state or lock that its name starts with.
static char *row_in(const char *text)
{
    const char *start = text += strspn(text, " ");
    while (skip(&text, "|  ") || skip(&text, "|- ") || skip(&text, "`- "))
        text += strspn(text, " ");
    skip(&text, "idle: ");
    const char *lock = text;
    if (skip(&lock, "lock") && skip(&lock, " 0x"))
        lock += strspn(lock, "0123456789abcdef");
    if (lock > text && (skip(&lock, ", held in ") || skip(&lock, " at ")))
        text = lock;
    const char *callee = text;
    if (skip(&callee, "line "))
        callee += strspn(callee, "0123456789,") + 1;
    if (text > start && strchr(text, 0) >= callee && skip(&callee, "in "))
        text = callee;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        const char *rest = text;
        if (skip(&rest, activity_name(activity)) && skip(&rest, ": "))
            text = rest;
    }
    char *row = text_copy(text);
    text_trim(row);
    return row;
}

// Taken as an expression, "[stack error]" would select nearly all of a recording that lacks it.
static bool is_in_brackets(const char *row)
{
    const char *end = strchr(row, ']');
    return *row == '[' && end && !end[1] &&
           (strchr(row, ' ') || strstr(row, "+0x") || text_equal(row, "[kernel]"));
}

struct error *focus_init(struct focus *focus, const struct profile *profile, const char *option,
                         const char *text)
{
    *focus = (struct focus){ 0 };
    if (!text)
        return NULL;
    focus->row = row_in(text);
    vector_resize(&focus->by_frame, profile->tables->frames.count);
    bool is_row = mark_row(focus, profile, focus->row, IS_ROW) || mark_wait(focus, profile) ||
                  is_in_brackets(focus->row);
    // A plain word is both, and as an expression it matches all that holds it.
    if (is_row && has_operators(text))
        return NULL;
    return mark_expression(focus, profile, option, text);
}

void focus_free(struct focus *focus)
{
    free(take(focus->row));
    vector_free(&focus->by_frame);
}

enum focus_state focus_start(const struct focus *focus, const char *root)
{
    return !focus->row || (has_operators(root) && pasted_is(focus->row, root)) ? FOCUS_INSIDE
                                                                               : FOCUS_OUTSIDE;
}

enum focus_state focus_step(const struct focus *focus, enum focus_state state, frame_id recorded)
{
    if (state == FOCUS_INSIDE)
        return state;
    u8 bits = focus->by_frame.items[recorded];
    if (bits & IS_ROW || (state == FOCUS_AT_CALLER && bits & IS_CALLEE))
        return FOCUS_INSIDE;
    return bits & IS_CALLER ? FOCUS_AT_CALLER : state;
}

bool focus_has_frame(const struct focus *focus, frame_id recorded)
{
    return focus->by_frame.items[recorded] & (IS_ROW | IS_CALLEE);
}

bool focus_takes_empty(const struct focus *focus)
{
    return focus->row && text_equal(focus->row, NO_FRAMES_LABEL);
}
