#include "analysis/call_tree.h"

#include "base/scope.h"
#include "base/text.h"

struct builder {
    struct call_tree *tree;
    const struct profile *profile;
    struct frame_naming naming;
    // Both hold one more than the value, and 0 for what is not yet known.
    u32_vector frame_labels; // By frame id.
    u32_vector stack_nodes;  // By stack id.
    u32_vector pending;
    struct map children; // Parent and label -> node.
    struct buffer text;
};

static void builder_free(struct builder *builder)
{
    vector_free(&builder->frame_labels);
    vector_free(&builder->stack_nodes);
    vector_free(&builder->pending);
    map_free(&builder->children);
    buffer_free(&builder->text);
}

static u32 label_of(struct builder *builder, frame_id frame)
{
    u32 *label = &builder->frame_labels.items[frame];
    if (!*label) {
        struct buffer *text = &builder->text;
        text->count = 0;
        builder->naming.label(builder->profile, frame, builder->naming.context, text);
        *label = 1 + interner_add(&builder->tree->labels, text->items, text->count);
    }
    return *label - 1;
}

static u32 child_of(struct builder *builder, u32 parent, frame_id frame)
{
    struct call_tree *tree = builder->tree;
    u32 label = label_of(builder, frame);
    if (!label || (builder->naming.fold_recursion && label == tree->nodes.items[parent].label))
        return parent;
    u32 *child = map_insert(&builder->children, (u32[]){ parent, label }, NULL);
    if (!*child) {
        *child = (u32)tree->nodes.count;
        vector_push(&tree->nodes,
                    (struct call_node){ .parent = parent, .label = label, .frame = frame });
    }
    return *child;
}

static u32 node_of(struct builder *builder, stack_id stack)
{
    const struct stack_row *stacks = builder->profile->tables->stacks.items;
    for (; stack && !builder->stack_nodes.items[stack]; stack = stacks[stack].parent)
        vector_push(&builder->pending, stack);

    u32 node = stack ? builder->stack_nodes.items[stack] - 1 : 0;
    while (builder->pending.count) {
        stack = builder->pending.items[--builder->pending.count];
        node = child_of(builder, node, stacks[stack].frame);
        builder->stack_nodes.items[stack] = node + 1;
    }
    return node;
}

static int compare_labels(const void *a, const void *b, void *labels)
{
    return strcmp(interner_text(labels, *(const u32 *)a), interner_text(labels, *(const u32 *)b));
}

// Links each node into its parent's list, last label first, by sorting the labels and not the
// nodes.
static void link_children(struct call_tree *tree)
{
    struct call_node *nodes = tree->nodes.items;
    u32 label_count = interner_count(&tree->labels);
    scoped(memory_free) u32 *sorted = alloc_zeroed(label_count, sizeof(u32));
    scoped(memory_free) u32 *first_with_label = alloc_zeroed(label_count, sizeof(u32));
    for (u32 label = 0; label < label_count; label++)
        sorted[label] = label;
    qsort_r(sorted, label_count, sizeof(u32), compare_labels, &tree->labels);

    for (u32 node = 1; node < tree->nodes.count; node++) {
        nodes[node].next_sibling = first_with_label[nodes[node].label];
        first_with_label[nodes[node].label] = node;
    }
    for (u32 rank = label_count; rank--;) {
        for (u32 node = first_with_label[sorted[rank]]; node;) {
            u32 next_with_label = nodes[node].next_sibling;
            nodes[node].next_sibling = nodes[nodes[node].parent].first_child;
            nodes[nodes[node].parent].first_child = node;
            node = next_with_label;
        }
    }
}

static void label_frame(const struct profile *profile, frame_id frame, const void *context,
                        struct buffer *out)
{
    profile_frame_label(profile, frame, out);
}

static void label_function(const struct profile *profile, frame_id frame, const void *context,
                           struct buffer *out)
{
    function_id function = profile->tables->frames.items[frame].function;
    profile_function_label(profile, function, out);
    // The loader's and the program's would stand side by side, spelled alike.
    if (!text_equal(profile_function_title(profile, function), "_start"))
        profile_add_function_key(profile, function, out);
}

struct frame_naming call_tree_naming(enum call_tree_key key)
{
    return (struct frame_naming){ .label = key == TREE_BY_FRAME ? label_frame : label_function };
}

void call_tree_build(struct call_tree *tree, const struct profile *profile, enum call_tree_key key)
{
    call_tree_build_named(tree, profile, call_tree_naming(key));
}

void call_tree_build_named(struct call_tree *tree, const struct profile *profile,
                           struct frame_naming naming)
{
    *tree = (struct call_tree){ 0 };
    vector_resize(&tree->nodes, 1);
    scoped(builder_free) struct builder builder = {
        .tree = tree,
        .profile = profile,
        .naming = naming,
        .children = map_of(u32[2], u32),
    };
    vector_resize(&builder.frame_labels, profile->tables->frames.count);
    vector_resize(&builder.stack_nodes, profile->tables->stacks.count);

    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        u32 node = node_of(&builder, total->stack);
        tree->nodes.items[node].self_samples += total->samples;
        tree->nodes.items[node].self_weight += total->weight;
        tree->nodes.items[node].self_variance += total->variance;
    }
    for (size_t i = tree->nodes.count; i--;) {
        struct call_node *node = &tree->nodes.items[i];
        node->total_samples += node->self_samples;
        node->total_weight += node->self_weight;
        node->total_variance += node->self_variance;
        if (i) {
            tree->nodes.items[node->parent].total_samples += node->total_samples;
            tree->nodes.items[node->parent].total_weight += node->total_weight;
            tree->nodes.items[node->parent].total_variance += node->total_variance;
        }
    }
    link_children(tree);
}

void call_tree_free(struct call_tree *tree)
{
    vector_free(&tree->nodes);
    interner_free(&tree->labels);
}

u32 call_tree_next(const struct call_tree *tree, u32 node, u32 *depth)
{
    const struct call_node *nodes = tree->nodes.items;
    if (nodes[node].first_child) {
        ++*depth;
        return nodes[node].first_child;
    }
    for (; node && !nodes[node].next_sibling; node = nodes[node].parent)
        --*depth;
    return nodes[node].next_sibling;
}
