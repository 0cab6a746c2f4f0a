#include "cli/report/function_tables.h"

#include <ctype.h>
#include <stdio.h>

#include "analysis/own/own_ranking.h"
#include "analysis/short_name.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/report/weights.h"

enum { TOP_ROWS = 10, TOP_ROWS_EACH = 7, TOP_ROWS_LATER = 5, OUTSIDE_ROWS = 3 };

// Without its version, which would widen every row. A managed function's label has its file
// already.
struct phrase table_module_name(const struct profile *profile, frame_id frame)
{
    struct phrase out;
    struct function_row function = tables_frame_function(profile->tables, frame);
    if (function.kind == FUNCTION_MANAGED) {
        snprintf(out.text, sizeof(out.text), "[%s]", function_kind_text(profile->tables, function));
        return out;
    }
    function_id id = profile->tables->frames.items[frame].function;
    const char *name = text_base_name(profile_function_module(profile, id));
    size_t size = language_size_without_tag(name);
    const char *version = strstr(name, ".so.");
    if (version)
        size = min_u64(size, (size_t)(version - name) + strlen(".so"));
    snprintf(out.text, sizeof(out.text), "%.*s", (int)size, name);
    return out;
}

struct columns table_of_weights(const struct profile *profile, u32 text_columns, size_t line_width)
{
    const char *alignments = text_columns == 1 ? "rrrrrrl" : "rrrrrrll";
    struct columns table =
        columns_new(profile_heap_measure(profile) ? alignments : alignments + 2, line_width);
    columns_add_titles(&table, "|Self");
    weight_add_error_title(&table, profile);
    columns_add_titles(&table, "|Total");
    weight_add_error_title(&table, profile);
    return table;
}

void table_add_weights(struct columns *table, const struct profile *profile,
                       const struct ranking_row *row)
{
    weight_add_cells(table, profile->unit, row->self_weight, profile->counts.weight);
    weight_add_error(table, profile, row->self_weight, row->self_variance);
    weight_add_cells(table, profile->unit, row->total_weight, profile->counts.weight);
    weight_add_error(table, profile, row->total_weight, row->total_variance);
}

void table_add_name(struct columns *table, const char *prefix, const char *name)
{
    scoped(buffer_free) struct buffer text = { 0 };
    name_add_short(&text, name);
    columns_add(table, "%s%s", prefix, buffer_text(&text));
}

void table_print_functions(const struct profile *profile, const struct ranking *ranking,
                           size_t count, size_t line_width, struct buffer *out)
{
    scoped(columns_free) struct columns table = table_of_weights(profile, 2, line_width);
    columns_add_titles(&table, "Module|Function");
    for (size_t i = 0; i < count; i++) {
        const struct ranking_row *row = &ranking->rows.items[i];
        table_add_weights(&table, profile, row);
        columns_add(&table, "%s", table_module_name(profile, row->frame).text);
        table_add_name(&table, "", row->name);
    }
    columns_print(&table, out);
}

// A row that has only a self weight, and no error.
static void begin_remark(struct columns *table, const struct profile *profile, u64 weight)
{
    weight_add_cells(table, profile->unit, weight, profile->counts.weight);
    for (u32 cells = profile_heap_measure(profile) ? 4 : 2; cells; cells--)
        columns_add(table, "%s", "");
}

static void add_heaviest_call(struct columns *table, const struct profile *profile,
                              const struct ranking_row *row)
{
    if (row->self_weight < profile->counts.weight / 10)
        return;
    struct own_call call = own_heaviest_call(profile, row->frame);
    if (call.weight < row->self_weight / 4 || !call.callee)
        return;
    u32 line = profile->tables->frames.items[call.line].line;
    scoped(memory_free) char *prefix =
        line ? text_format("`- line %u, in ", line) : text_copy("`- in ");
    scoped(buffer_free) struct buffer callee = { 0 };
    profile_function_label(profile, profile->tables->frames.items[call.callee].function, &callee);
    begin_remark(table, profile, call.weight);
    table_add_name(table, prefix, buffer_text(&callee));
}

// What is not in the table must not seem to be nothing, as the work of a library's threads would.
static void add_outside(struct columns *table, const struct profile *profile,
                        const struct outside *outside, size_t *next, u64 least_weight,
                        const char *what)
{
    for (; *next < min_u64(outside->rows.count, OUTSIDE_ROWS); ++*next) {
        const struct outside_row *row = &outside->rows.items[*next];
        if (row->weight <= max_u64(least_weight, profile->counts.weight / 50))
            return;
        begin_remark(table, profile, row->weight);
        columns_add(table, "[not called by %s: %s]", what, row->name);
    }
}

struct shown_rows {
    u64 inside_weight;  // Of all stacks that have a row, shown or not.
    u64 foreign_weight; // Of the rows that are shown and are not the program's own.
};

static struct shown_rows add_callers(struct columns *table, const struct profile *profile,
                                     enum ranking_key key, size_t most_rows, const char *what)
{
    scoped(ranking_free) struct ranking ranking;
    scoped(outside_free) struct outside outside;
    ranking_build(&ranking, profile, key);
    outside_build(&outside, profile, key);
    u64 whole = profile->counts.weight, foreign = 0, rest = outside.weight;
    size_t next_outside = 0;
    for (size_t i = 0, shown = 0; i < ranking.rows.count && shown < most_rows; i++) {
        const struct ranking_row *row = &ranking.rows.items[i];
        if (!row->frame || !row->self_weight || (shown && row->self_weight < whole / 100))
            continue;
        add_outside(table, profile, &outside, &next_outside, row->self_weight, what);
        table_add_weights(table, profile, row);
        table_add_name(table, "", row->name);
        if (key == RANK_BY_OWN_FUNCTION)
            add_heaviest_call(table, profile, row);
        foreign += profile_frame_origin(profile, row->frame) == ORIGIN_OWN ? 0 : row->self_weight;
        shown++;
    }
    add_outside(table, profile, &outside, &next_outside, 0, what);
    for (size_t i = 0; i < next_outside; i++)
        rest -= outside.rows.items[i].weight;
    if (rest > whole / 20) {
        begin_remark(table, profile, rest);
        columns_add(table, "[not called by %s: others]", what);
    }
    return (struct shown_rows){ whole - outside.weight, foreign };
}

bool table_print_own(const struct profile *profile, size_t line_width, struct buffer *out)
{
    if (!own_code_is_buried(profile))
        return false;
    scoped(columns_free) struct columns table = table_of_weights(profile, 1, line_width);
    columns_add(&table, "Own function, with the libraries it calls");
    add_callers(&table, profile, RANK_BY_OWN_FUNCTION, TOP_ROWS_EACH, "own code");
    columns_print(&table, out);
    buffer_add_byte(out, '\n');
    return true;
}

// False, with nothing added, if managed code has too little of the weight to be worth a table, or
// if it would repeat that of the own functions.
static bool print_managed(const struct profile *profile, bool has_own, size_t line_width,
                          struct buffer *out)
{
    scoped(columns_free) struct columns table = table_of_weights(profile, 1, line_width);
    struct language language = recording_language(profile->recording);
    columns_add(&table, "%c%s function, with the native code it calls", toupper(*language.title),
                language.title + 1);
    scoped(memory_free) char *what = text_format("%s code", language.title);
    struct shown_rows shown = add_callers(&table, profile, RANK_BY_MANAGED_FUNCTION,
                                          has_own ? TOP_ROWS_LATER : TOP_ROWS_EACH, what);
    u64 whole = profile->counts.weight;
    if (has_own ? shown.foreign_weight <= whole / 20 : shown.inside_weight <= whole / 100)
        return false;
    columns_print(&table, out);
    buffer_add_byte(out, '\n');
    return true;
}

bool table_print_top(const struct profile *profile, size_t line_width, struct buffer *out)
{
    bool has_own = table_print_own(profile, line_width, out);
    bool has_managed = print_managed(profile, has_own, line_width, out);
    if ((has_own || has_managed) && frames_language(profile->selection.frames))
        return has_own;
    scoped(ranking_free) struct ranking ranking;
    ranking_build(&ranking, profile, RANK_BY_FUNCTION);
    size_t most = has_own && has_managed   ? TOP_ROWS_LATER
                  : has_own || has_managed ? TOP_ROWS_EACH
                                           : TOP_ROWS;
    size_t count = 0;
    while (count < min_u64(most, ranking.rows.count) && ranking.rows.items[count].self_weight)
        count++;
    table_print_functions(profile, &ranking, count, line_width, out);
    buffer_add_byte(out, '\n');
    return has_own;
}
