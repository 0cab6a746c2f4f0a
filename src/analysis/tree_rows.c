#include "analysis/tree_rows.h"

#include "base/scope.h"

// A row that may be kept. Branch 0 is above all others.
struct branch {
    struct ranking_row row;
    u32 parent;
    u32 first_child, last_child, next_sibling; // Among those that were kept.
    u32 node;                                  // In a tree.
    u32 first_climber, climber_count;          // In the inverse.
};

// A node with self time, on its way from there to the root.
struct climber {
    u32 leaf;
    u32 node;
};

struct builder {
    const struct profile *profile;
    const struct tree_rows_request *request;
    struct call_tree tree;
    vector(struct branch) branches;
    u32_vector heap; // The branches that wait to be kept.
    vector(struct climber) climbers, scratch;
    u32_vector label_branches; // By label: its branch among the callers that are being grouped.
    bool complete;
};

static void builder_free(struct builder *builder)
{
    call_tree_free(&builder->tree);
    vector_free(&builder->branches);
    vector_free(&builder->heap);
    vector_free(&builder->climbers);
    vector_free(&builder->scratch);
    vector_free(&builder->label_branches);
}

static bool comes_first(const struct builder *builder, u32 a, u32 b)
{
    u64 a_weight = builder->branches.items[a].row.total_weight;
    u64 b_weight = builder->branches.items[b].row.total_weight;
    return a_weight != b_weight ? a_weight > b_weight : a < b;
}

static void heap_push(struct builder *builder, u32 branch)
{
    size_t at = builder->heap.count;
    vector_push(&builder->heap, branch);
    u32 *heap = builder->heap.items;
    for (; at && comes_first(builder, branch, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = branch;
}

static u32 heap_pop(struct builder *builder)
{
    u32 *heap = builder->heap.items;
    u32 first = heap[0];
    size_t count = --builder->heap.count;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_first(builder, heap[child + 1], heap[child]);
        if (!comes_first(builder, heap[child], heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

static struct branch *add_branch(struct builder *builder, u32 parent, u32 node)
{
    const struct call_node *source = &builder->tree.nodes.items[node];
    struct ranking_row row = {
        .name = node ? interner_text(&builder->tree.labels, source->label) : NO_FRAMES_LABEL,
        .depth = parent ? builder->branches.items[parent].row.depth + 1 : 0,
        .frame = source->frame,
    };
    vector_push(&builder->branches, (struct branch){ .row = row, .parent = parent, .node = node });
    return &vector_last(&builder->branches);
}

static void add_callee(struct builder *builder, u32 parent, u32 index)
{
    const struct call_node *node = &builder->tree.nodes.items[index];
    struct ranking_row *row = &add_branch(builder, parent, index)->row;
    row->self_samples = node->self_samples;
    row->self_weight = node->self_weight;
    row->total_samples = index ? node->total_samples : node->self_samples;
    row->total_weight = index ? node->total_weight : node->self_weight;
    row->self_variance = node->self_variance;
    row->total_variance = index ? node->total_variance : node->self_variance;
}

static void add_callees(struct builder *builder, u32 parent)
{
    const struct call_node *nodes = builder->tree.nodes.items;
    u32 node = builder->branches.items[parent].node;
    if (parent && !node)
        return;
    for (u32 child = nodes[node].first_child; child; child = nodes[child].next_sibling)
        add_callee(builder, parent, child);
    if (!parent && nodes[0].self_samples)
        add_callee(builder, parent, 0);
}

static void join_caller(struct builder *builder, u32 parent, u32 first_new, struct climber climber)
{
    const struct call_node *nodes = builder->tree.nodes.items;
    u32 *index = &builder->label_branches.items[nodes[climber.node].label];
    if (*index < first_new) {
        *index = (u32)builder->branches.count;
        add_branch(builder, parent, climber.node);
    }
    struct branch *branch = &builder->branches.items[*index];
    branch->climber_count++;
    branch->row.total_samples += nodes[climber.leaf].self_samples;
    branch->row.total_weight += nodes[climber.leaf].self_weight;
    branch->row.total_variance += nodes[climber.leaf].self_variance;
    if (!parent) {
        branch->row.self_samples = branch->row.total_samples;
        branch->row.self_weight = branch->row.total_weight;
        branch->row.self_variance = branch->row.total_variance;
    }
}

// Moves the parent's climbers up a frame, and groups them in place by the label that they reach.
static void add_callers(struct builder *builder, u32 parent)
{
    const struct call_node *nodes = builder->tree.nodes.items;
    u32 first_new = (u32)builder->branches.count;
    u32 start = builder->branches.items[parent].first_climber;
    u32 end = start + builder->branches.items[parent].climber_count;
    builder->scratch.count = 0;
    for (u32 i = start; i < end; i++) {
        struct climber climber = builder->climbers.items[i];
        if (parent && !(climber.node = nodes[climber.node].parent))
            continue;
        join_caller(builder, parent, first_new, climber);
        vector_push(&builder->scratch, climber);
    }

    struct branch *branches = builder->branches.items;
    for (u32 i = first_new; i < builder->branches.count; i++) {
        start += branches[i].climber_count;
        branches[i].first_climber = start;
    }
    for (size_t i = 0; i < builder->scratch.count; i++) {
        struct climber climber = builder->scratch.items[i];
        u32 index = builder->label_branches.items[nodes[climber.node].label];
        builder->climbers.items[--branches[index].first_climber] = climber;
    }
}

static void start_climbers(struct builder *builder)
{
    const struct call_node *nodes = builder->tree.nodes.items;
    for (u32 leaf = 0; leaf < builder->tree.nodes.count; leaf++) {
        if (!nodes[leaf].self_samples)
            continue;
        // A root is no function: its self time is that of stacks without frames.
        enum function_kind kind =
            tables_frame_function(builder->profile->tables, nodes[leaf].frame).kind;
        vector_push(&builder->climbers, (struct climber){ leaf, kind == FUNCTION_ROOT ? 0 : leaf });
    }
    builder->branches.items[0].climber_count = (u32)builder->climbers.count;
    vector_resize(&builder->label_branches, interner_count(&builder->tree.labels));
}

static void offer_children(struct builder *builder, u32 parent)
{
    const struct tree_rows_request *request = builder->request;
    u32 first = (u32)builder->branches.count;
    (request->callers ? add_callers : add_callees)(builder, parent);
    for (u32 i = first; i < builder->branches.count; i++) {
        const struct ranking_row *row = &builder->branches.items[i].row;
        if (row->total_weight >= request->min_weight &&
            (!request->max_levels || row->depth < request->max_levels))
            heap_push(builder, i);
        else
            builder->complete = false;
    }
}

static void keep(struct branch *branches, u32 index)
{
    struct branch *parent = &branches[branches[index].parent];
    if (parent->last_child)
        branches[parent->last_child].next_sibling = index;
    else
        parent->first_child = index;
    parent->last_child = index;
}

static void list_rows(const struct branch *branches, struct ranking *outline)
{
    for (u32 at = branches[0].first_child; at;) {
        vector_push(&outline->rows, branches[at].row);
        if (branches[at].first_child) {
            at = branches[at].first_child;
            continue;
        }
        while (at && !branches[at].next_sibling)
            at = branches[at].parent;
        at = branches[at].next_sibling;
    }
}

bool tree_rows_build(struct ranking *outline, const struct profile *profile,
                     const struct tree_rows_request *request)
{
    scoped(builder_free) struct builder builder = { profile, request, .complete = true };
    struct frame_naming naming = call_tree_naming(TREE_BY_FUNCTION);
    naming.fold_recursion = request->fold_recursion;
    call_tree_build_named(&builder.tree, profile, naming);
    vector_resize(&builder.branches, 1);
    if (request->callers)
        start_climbers(&builder);

    offer_children(&builder, 0);
    for (u32 kept = 0; builder.heap.count && (!request->max_rows || kept < request->max_rows);
         kept++) {
        u32 index = heap_pop(&builder);
        keep(builder.branches.items, index);
        offer_children(&builder, index);
    }

    *outline = (struct ranking){ .names = builder.tree.labels };
    builder.tree.labels = (struct interner){ 0 };
    list_rows(builder.branches.items, outline);
    return builder.complete && !builder.heap.count;
}
