#include "recording/call_tree.h"

#include "base/scope.h"

struct builder {
    struct call_tree *tree;
    const struct profile *profile;
    enum call_tree_key key;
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
        const struct profile *profile = builder->profile;
        builder->text.count = 0;
        if (builder->key == TREE_BY_FRAME)
            profile_frame_label(profile, frame, &builder->text);
        else
            profile_function_label(profile, profile->tables->frames.items[frame].function,
                                   &builder->text);
        *label = interner_add(&builder->tree->labels, builder->text.items, builder->text.count);
    }
    return *label;
}

static u32 node_of(struct builder *builder, stack_id stack)
{
    const struct stack_row *stacks = builder->profile->tables->stacks.items;
    for (; stack && !builder->stack_nodes.items[stack]; stack = stacks[stack].parent)
        vector_push(&builder->pending, stack);

    u32 node = builder->stack_nodes.items[stack];
    while (builder->pending.count) {
        stack = builder->pending.items[--builder->pending.count];
        struct call_node child = { .parent = node, .frame = stacks[stack].frame };
        child.label = label_of(builder, child.frame);
        u32 *known = map_insert(&builder->children, (u32[]){ node, child.label }, NULL);
        if (!*known) {
            *known = (u32)builder->tree->nodes.count;
            vector_push(&builder->tree->nodes, child);
        }
        node = builder->stack_nodes.items[stack] = *known;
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
    scoped(memory_free) u32 *sorted = memory_zeroed(label_count, sizeof(u32));
    scoped(memory_free) u32 *first_with_label = memory_zeroed(label_count, sizeof(u32));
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

void call_tree_build(struct call_tree *tree, const struct profile *profile, enum call_tree_key key)
{
    *tree = (struct call_tree){ 0 };
    vector_resize(&tree->nodes, 1);
    scoped(builder_free) struct builder builder = {
        .tree = tree,
        .profile = profile,
        .key = key,
        .children = map_of(u32[2], u32),
    };
    vector_resize(&builder.frame_labels, profile->tables->frames.count);
    vector_resize(&builder.stack_nodes, profile->tables->stacks.count);

    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        u32 node = node_of(&builder, total->stack);
        tree->nodes.items[node].self_samples += total->samples;
        tree->nodes.items[node].self_ns += total->weight_ns;
    }
    for (size_t i = tree->nodes.count; i--;) {
        struct call_node *node = &tree->nodes.items[i];
        node->total_samples += node->self_samples;
        node->total_ns += node->self_ns;
        if (i) {
            tree->nodes.items[node->parent].total_samples += node->total_samples;
            tree->nodes.items[node->parent].total_ns += node->total_ns;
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
