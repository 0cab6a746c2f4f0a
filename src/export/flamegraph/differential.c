#include "export/flamegraph/differential.h"

#include <ctype.h>
#include <math.h>

#include "base/scope.h"
#include "base/text.h"
#include "export/flamegraph/svg.h"

enum { SLOWER_COLOUR = 0xf0655a, FASTER_COLOUR = 0x5a9df0, SAME_COLOUR = 0xdde1e6 };
enum { TABLE_MAX_ROWS = 200 };

// The nodes of one stack in the two trees; NULL where a side lacks it.
struct pair {
    const struct call_node *nodes[SIDE_COUNT];
    const char *name;
    u32 depth;
    u64 start;
    struct change change;
};

typedef vector(struct pair) pair_vector;

const char *difference_verdict(struct change change)
{
    return !change.real ? "same" : change_weight(change) > 0 ? "slower" : "faster";
}

static const char *direction_word(enum unit unit, bool grew)
{
    if (unit == UNIT_NANOSECONDS)
        return grew ? "slower" : "faster";
    return grew ? "more" : "less";
}

void difference_add_change(struct buffer *out, enum unit unit, struct change change)
{
    u64 before = change.before_weight, after = change.after_weight;
    buffer_printf(out, "%c%s", after < before ? '-' : '+',
                  unit_format(unit, max_u64(before, after) - min_u64(before, after)).text);
    if (before && after)
        buffer_printf(out, " (%+.1f%%)", 100 * change_weight(change) / (double)before);
    else if (before || after)
        buffer_add_text(out, after ? " (new)" : " (gone)");
}

static void add_weights(struct buffer *out, enum unit unit, struct change change)
{
    buffer_printf(out, "%s before, %s after, ", unit_format(unit, change.before_weight).text,
                  unit_format(unit, change.after_weight).text);
    if (change.before_weight)
        buffer_printf(out, "%+.1f%%, ", 100 * change_weight(change) / (double)change.before_weight);
    buffer_add_text(out,
                    change.real ? direction_word(unit, change_weight(change) > 0) : "within noise");
}

void difference_add_headline(struct buffer *out, const struct comparison *comparison)
{
    const struct profile *profile = comparison->matching.profiles[BEFORE];
    const char *title = profile_measure_title(profile);
    if (comparison->after_scale != 1) {
        buffer_add_text(out, profile->type ? "Later amounts of " : "Later times");
        text_add_printable(out, profile->type ? title : "");
        buffer_printf(out, " are multiplied by %.3g, to the earlier total of %s.",
                      comparison->after_scale,
                      profile_format(profile, comparison->whole.before_weight).text);
        return;
    }
    if (profile->type)
        text_add_printable(out, title);
    else
        buffer_printf(out, "%c%s", toupper(*title), title + 1);
    buffer_add_text(out, ": ");
    add_weights(out, comparison->unit, comparison->whole);
    buffer_add_byte(out, '.');
}

// Both sides count, so that what is gone shows as well as what is new.
static u64 weight_of(struct change change)
{
    return change.before_weight + change.after_weight;
}

static const struct call_node *node_or_null(const struct call_tree *tree, u32 index)
{
    return index ? &tree->nodes.items[index] : NULL;
}

// Takes the child with the first label from the one list that has it, or from both.
static struct pair take_child(const struct comparison *comparison, const struct call_node **next)
{
    const char *names[SIDE_COUNT] = { 0 };
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        if (next[side])
            names[side] = interner_text(&comparison->trees[side].labels, next[side]->label);
    }
    int order = !names[BEFORE] ? 1 : !names[AFTER] ? -1 : strcmp(names[BEFORE], names[AFTER]);

    struct pair child = { .name = names[order > 0 ? AFTER : BEFORE] };
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        if (!next[side] || (side == BEFORE ? order > 0 : order < 0))
            continue;
        child.nodes[side] = next[side];
        change_add(&child.change, side, next[side]->total_weight, next[side]->total_variance);
        next[side] = node_or_null(&comparison->trees[side], next[side]->next_sibling);
    }
    child.change = comparison_measure(comparison, child.change);
    return child;
}

static void add_children(const struct comparison *comparison, struct pair parent,
                         pair_vector *pairs)
{
    const struct call_node *next[SIDE_COUNT] = { 0 };
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        if (parent.nodes[side])
            next[side] = node_or_null(&comparison->trees[side], parent.nodes[side]->first_child);
    }
    for (u64 start = parent.start; next[BEFORE] || next[AFTER];) {
        struct pair child = take_child(comparison, next);
        child.depth = parent.depth + 1;
        child.start = start;
        start += weight_of(child.change);
        vector_push(pairs, child);
    }
}

static void find_pairs(const struct comparison *comparison, pair_vector *pairs)
{
    struct pair all = {
        .nodes = { comparison->trees[BEFORE].nodes.items, comparison->trees[AFTER].nodes.items },
        .name = "all",
        .change = comparison->whole,
    };
    vector_push(pairs, all);
    for (size_t i = 0; i < pairs->count; i++)
        add_children(comparison, pairs->items[i], pairs);

    scoped(vector_release) vector(struct change *) changes = { 0 };
    for (size_t i = 1; i < pairs->count; i++) {
        if (weight_of(pairs->items[i].change) >= flame_least_weight(weight_of(comparison->whole)))
            vector_push(&changes, &pairs->items[i].change);
    }
    changes_judge(changes.items, changes.count);
}

// At full strength from a doubling or a halving on.
static u32 colour_of(struct change change)
{
    if (!change.real)
        return SAME_COLOUR;
    double size =
        fabs(change_weight(change)) / (double)max_u64(change.before_weight, change.after_weight);
    return flame_blend(0xffffff, change_weight(change) > 0 ? SLOWER_COLOUR : FASTER_COLOUR,
                       fmin(1, 0.3 + 1.4 * size));
}

static void describe(const struct flame_box *box, const void *context, struct buffer *out)
{
    const struct comparison *comparison = context;
    add_weights(out, comparison->unit, *(const struct change *)box->source);
}

static void write_graph(const struct comparison *comparison, const char *title, struct output *out)
{
    scoped(vector_release) pair_vector pairs = { 0 };
    find_pairs(comparison, &pairs);
    scoped(buffer_free) struct buffer subtitle = { 0 };
    difference_add_headline(&subtitle, comparison);
    const char *what = comparison->unit == UNIT_NANOSECONDS ? "time" : "amount";
    buffer_printf(&subtitle, " A frame's width is its %s before plus its %s after.", what, what);
    const struct flame_legend legend[] = {
        { direction_word(comparison->unit, true), SLOWER_COLOUR },
        { direction_word(comparison->unit, false), FASTER_COLOUR },
        { "within sampling noise", SAME_COLOUR },
        { 0 },
    };

    struct flame_graph graph = {
        .title = title,
        .subtitle = buffer_text(&subtitle),
        .legend = legend,
        .describe = describe,
        .context = comparison,
    };
    for (size_t i = 0; i < pairs.count; i++) {
        const struct pair *pair = &pairs.items[i];
        vector_push(&graph.boxes,
                    (struct flame_box){ pair->name, pair->depth, colour_of(pair->change),
                                        pair->start, weight_of(pair->change), &pair->change });
    }
    flame_write(&graph, out);
    vector_free(&graph.boxes);
}

void difference_write_svg(const struct comparison *comparison, const char *title,
                          struct output *out)
{
    buffer_add_text(&out->buffer, FLAME_XML_DECLARATION);
    write_graph(comparison, title, out);
}

static void add_cells(struct buffer *out, enum unit unit, struct change change)
{
    buffer_printf(out, "<td>%s</td><td>%s</td><td class=\"%s\">",
                  unit_format(unit, change.before_weight).text,
                  unit_format(unit, change.after_weight).text, difference_verdict(change));
    difference_add_change(out, unit, change);
    buffer_add_text(out, "</td>");
}

// Of a function's own weight, or else of its total, which all its callers share in.
static double size_of(const struct function_change *function)
{
    struct change change = function->self.real ? function->self : function->total;
    double size = fabs(change_weight(change));
    return function->self.real ? size : size / (double)weight_of(change);
}

static int compare_rows(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    return b->is_own - a->is_own ?: b->self.real - a->self.real
        ?: (size_of(b) > size_of(a)) - (size_of(b) < size_of(a)) ?: strcmp(a->name, b->name);
}

static void add_table(const struct comparison *comparison, const function_changes *functions,
                      const char *title, struct buffer *out)
{
    scoped(vector_release) function_changes rows = { 0 };
    for (size_t i = 0; i < functions->count; i++) {
        if (functions->items[i].self.real || functions->items[i].total.real)
            vector_push(&rows, functions->items[i]);
    }
    vector_sort(&rows, compare_rows);
    size_t count = rows.count;
    if (!count)
        return;
    buffer_printf(out,
                  "<table><tr><th>Self before</th><th>after</th><th>change</th>"
                  "<th>Total before</th><th>after</th><th>change</th>"
                  "<th>%s</th></tr>\n",
                  title);
    for (size_t i = 0; i < min_u64(count, TABLE_MAX_ROWS); i++) {
        const struct function_change *function = &rows.items[i];
        buffer_add_text(out, "<tr>");
        add_cells(out, comparison->unit, function->self);
        add_cells(out, comparison->unit, function->total);
        buffer_add_text(out, "<td>");
        flame_add_text(out, function->name);
        buffer_add_text(out, "</td></tr>\n");
    }
    buffer_add_text(out, "</table>\n");
    if (count > TABLE_MAX_ROWS)
        buffer_printf(out, "<p>%zu smaller changes are left out.</p>\n", count - TABLE_MAX_ROWS);
}

void difference_write_html(const struct comparison *comparison, const char *title,
                           struct output *out)
{
    buffer_add_text(&out->buffer, "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
                                  "<link rel=\"icon\" href=\"data:,\"><title>");
    flame_add_text(&out->buffer, title);
    buffer_add_text(&out->buffer,
                    "</title>\n<style>"
                    "body{margin:0;background:#fff;color:#1b1f24;font:13px system-ui,sans-serif}"
                    "main{max-height:60vh;overflow:hidden auto;border-bottom:1px solid #dde1e6}"
                    "table,p{margin:10px}"
                    "table{border-collapse:collapse;font-variant-numeric:tabular-nums}"
                    "td,th{padding:3px 10px;text-align:right;white-space:nowrap;"
                    "border-bottom:1px solid #dde1e6}"
                    "tr>:last-child{text-align:left;white-space:normal;overflow-wrap:anywhere}"
                    ".slower{color:#c62f24;font-weight:600}.faster{color:#0b62c4;font-weight:600}"
                    ".same{color:#6e7781}"
                    "</style>\n<body><main>\n");
    write_graph(comparison, title, out);
    buffer_add_text(&out->buffer, "</main>\n");
    add_table(comparison, &comparison->own_functions, "Own function, with the libraries it calls",
              &out->buffer);
    add_table(comparison, &comparison->functions, "Function", &out->buffer);
    if (!comparison->real_count)
        buffer_add_text(&out->buffer, "<p>No function changed beyond sampling noise.</p>\n");
    buffer_add_text(&out->buffer, "</body></html>\n");
}
