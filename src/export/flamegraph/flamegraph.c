#include "export/flamegraph/flamegraph.h"

#include <inttypes.h>

#include "analysis/call_tree.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/flamegraph/svg.h"

static const struct flame_legend legend[FUNCTION_KIND_COUNT + 1] = {
    [FUNCTION_NATIVE] = { "native", 0xf2b65a }, [FUNCTION_MANAGED] = { "Python", 0x7db7f0 },
    [FUNCTION_KERNEL] = { "kernel", 0xee8a78 }, [FUNCTION_JIT] = { "JIT", 0x86cc8c },
    [FUNCTION_MARK] = { "mark", 0xb9a7e0 },     [FUNCTION_ROOT] = { "program", 0xc4cad1 },
};

// The shade follows the function, so that neighbours differ and its lines look alike.
static u32 colour_of(const struct tables *tables, frame_id frame)
{
    struct function_row function = tables_frame_function(tables, frame);
    struct bytes name = interner_bytes(&tables->strings, function.name);
    double paleness = (double)(hash_bytes(name.data, name.size) % 100) / 250;
    return flame_blend(legend[frame ? function.kind : FUNCTION_ROOT].colour, 0xffffff, paleness);
}

static void describe_time(const struct flame_box *box, const void *context, struct buffer *out)
{
    const struct call_node *node = box->source, *all = context;
    buffer_printf(out, "%.2f%%, %.3f s, self %.3f s",
                  100.0 * (double)node->total_ns / (double)all->total_ns,
                  (double)node->total_ns / NS_PER_S, (double)node->self_ns / NS_PER_S);
}

static void describe_ticks(const struct flame_box *box, const void *context, struct buffer *out)
{
    u64 samples = ((const struct call_node *)box->source)->total_samples;
    buffer_printf(out, "%" PRIu64 " sample%s, ", samples, text_plural(samples));
    describe_time(box, context, out);
}

static void add_boxes(struct flame_graph *graph, const struct call_tree *tree,
                      const struct tables *tables)
{
    u64 least_ns = flame_least_weight(tree->nodes.items[0].total_ns);
    scoped(vector_release) u64_vector next_starts = { 0 }; // By depth.
    u32 depth = 0, index = 0;
    do {
        const struct call_node *node = &tree->nodes.items[index];
        vector_resize(&next_starts, depth + 2);
        struct flame_box box = {
            .name = index ? interner_text(&tree->labels, node->label) : "all",
            .depth = depth,
            .start = next_starts.items[depth],
            .weight = node->total_ns,
            .source = node,
        };
        next_starts.items[depth] += box.weight;
        next_starts.items[depth + 1] = box.start;
        if (box.weight >= least_ns) {
            box.colour = colour_of(tables, node->frame);
            vector_push(&graph->boxes, box);
        }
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

    scoped(call_tree_free) struct call_tree tree;
    call_tree_build(&tree, profile, TREE_BY_FRAME);
    string_id command = profile->recording->files.items[0].command;
    struct flame_graph graph = {
        .title = command ? tables_text(profile->tables, command) : "Flame graph",
        .subtitle = buffer_text(&subtitle),
        .legend = legend,
        .describe = profile->selection.measure == MEASURE_CPU ? describe_ticks : describe_time,
        .context = &tree.nodes.items[0],
    };
    add_boxes(&graph, &tree, profile->tables);
    buffer_add_text(&out->buffer, FLAME_XML_DECLARATION);
    flame_write(&graph, out);
    vector_free(&graph.boxes);
    return NULL;
}
