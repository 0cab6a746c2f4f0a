#include "export/flamegraph/flamegraph.h"

#include <inttypes.h>

#include "analysis/call_tree.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/common/categories.h"
#include "export/flamegraph/svg.h"

struct picture {
    const struct profile *profile;
    struct call_tree tree;
    struct categories categories;
    vector(struct flame_legend) legend; // As the categories, and then a row of zeros.
};

static void picture_free(struct picture *picture)
{
    call_tree_free(&picture->tree);
    categories_free(&picture->categories);
    vector_free(&picture->legend);
}

static void make_legend(struct picture *picture)
{
    static const struct flame_legend kinds[FUNCTION_KIND_COUNT] = {
        [FUNCTION_NATIVE] = { "native", 0xf2b65a }, [FUNCTION_KERNEL] = { "kernel", 0xee8a78 },
        [FUNCTION_JIT] = { "JIT", 0x86cc8c },       [FUNCTION_MARK] = { "mark", 0xb9a7e0 },
        [FUNCTION_ROOT] = { "program", 0xc4cad1 },
    };
    static const u32 colours[LANGUAGE_COLOURS] = { 0x7db7f0, 0x62cdd9, 0xcdd36a, 0xf0a3cf,
                                                   0xc9a27e };
    for (size_t i = 0; i < picture->categories.list.count; i++) {
        const struct category *category = &picture->categories.list.items[i];
        struct flame_legend language = { category->language.title, colours[category->colour] };
        vector_push(&picture->legend,
                    category->kind == FUNCTION_MANAGED ? language : kinds[category->kind]);
    }
    vector_push(&picture->legend, (struct flame_legend){ 0 });
}

// The shade follows the function, so that neighbours differ and its lines look alike.
static u32 colour_of(const struct picture *picture, frame_id frame)
{
    const struct tables *tables = picture->profile->tables;
    struct function_row function = tables_frame_function(tables, frame);
    function.kind = frame ? function.kind : FUNCTION_ROOT;
    struct bytes name = interner_bytes(&tables->strings, function.name);
    double paleness = (double)(hash_bytes(name.data, name.size) % 100) / 250;
    u32 category = categories_find(&picture->categories, function);
    return flame_blend(picture->legend.items[category].colour, 0xffffff, paleness);
}

// Waits differ in length, so their number says little.
static void describe(const struct flame_box *box, const void *context, struct buffer *out)
{
    const struct picture *picture = context;
    const struct profile *profile = picture->profile;
    const struct call_node *node = box->source, *all = picture->tree.nodes.items;
    if (profile->selection.measure == MEASURE_CPU || profile->type)
        buffer_printf(out, "%" PRIu64 " sample%s, ", node->total_samples,
                      text_plural(node->total_samples));
    buffer_printf(out, "%.2f%%, %s", 100.0 * (double)node->total_weight / (double)all->total_weight,
                  profile_format(profile, node->total_weight).text);
    if (profile->type)
        buffer_printf(out, " %s", profile_measure_name(profile));
    buffer_printf(out, ", self %s", profile_format(profile, node->self_weight).text);
}

static void add_boxes(struct flame_graph *graph, const struct picture *picture)
{
    const struct call_tree *tree = &picture->tree;
    u64 least = flame_least_weight(tree->nodes.items[0].total_weight);
    scoped(vector_release) u64_vector next_starts = { 0 }; // By depth.
    u32 depth = 0, index = 0;
    do {
        const struct call_node *node = &tree->nodes.items[index];
        vector_resize(&next_starts, depth + 2);
        struct flame_box box = {
            .name = index ? interner_text(&tree->labels, node->label) : "all",
            .depth = depth,
            .start = next_starts.items[depth],
            .weight = node->total_weight,
            .source = node,
        };
        next_starts.items[depth] += box.weight;
        next_starts.items[depth + 1] = box.start;
        box.colour = box.weight >= least ? colour_of(picture, node->frame) : 0;
        vector_push(&graph->boxes, box);
    } while ((index = call_tree_next(tree, index, &depth)));
}

static void add_loss(struct buffer *out, u64 count, const char *what)
{
    if (count)
        buffer_printf(out, " · %" PRIu64 " %s%s", count, what, text_plural(count));
}

struct error *flamegraph_write(const struct profile *profile, struct output *out)
{
    const struct profile_counts *counts = &profile->counts;
    scoped(buffer_free) struct buffer subtitle = { 0 };
    profile_add_headline(profile, &subtitle);
    add_loss(&subtitle, profile->recording->losses.samples, "lost sample");
    add_loss(&subtitle, counts->by_status[STACK_TRUNCATED], "truncated stack");
    add_loss(&subtitle, counts->by_status[STACK_ERROR], "stack error");
    add_loss(&subtitle, counts->lost_symbols, "lost symbol");

    scoped(picture_free) struct picture picture = { .profile = profile };
    call_tree_build(&picture.tree, profile, TREE_BY_FRAME);
    categories_build(&picture.categories, profile->tables);
    make_legend(&picture);
    string_id command = profile->recording->files.items[0].command;
    struct flame_graph graph = {
        .title = command ? tables_text(profile->tables, command) : "Flame graph",
        .subtitle = buffer_text(&subtitle),
        .legend = picture.legend.items,
        .describe = describe,
        .context = &picture,
    };
    add_boxes(&graph, &picture);
    buffer_add_text(&out->buffer, FLAME_XML_DECLARATION);
    flame_write(&graph, out);
    vector_free(&graph.boxes);
    return NULL;
}
