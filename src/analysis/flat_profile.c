#include "analysis/flat_profile.h"

#include "base/scope.h"
#include "base/text.h"

bool ranking_has_frame(const struct profile *profile, enum ranking_key key, frame_id frame)
{
    enum function_kind kind = tables_frame_function(profile->tables, frame).kind;
    if (key == RANK_BY_OWN_FUNCTION)
        return profile_frame_origin(profile, frame) == ORIGIN_OWN;
    if (key == RANK_BY_MANAGED_FUNCTION)
        return kind == FUNCTION_MANAGED;
    return kind != FUNCTION_ROOT && !(key == RANK_BY_MODULE && kind == FUNCTION_MARK);
}

static void label_row(const struct profile *profile, frame_id id, const void *context,
                      struct buffer *out)
{
    enum ranking_key key = *(const enum ranking_key *)context;
    struct frame_row frame = profile->tables->frames.items[id];
    if (!ranking_has_frame(profile, key, id))
        return;

    if (key == RANK_BY_MODULE) {
        buffer_add_text(out, profile_module_label(profile, frame.function));
        return;
    }
    if (key == RANK_BY_LINE)
        profile_line_label(profile, id, out);
    else
        profile_function_label(profile, frame.function, out);
    profile_add_function_key(profile, frame.function, out);
}

// How frames become the rows of *key, which must outlive the result. Not for threads or processes.
static struct frame_naming ranking_naming(const enum ranking_key *key)
{
    return (struct frame_naming){ label_row, key, .fold_recursion = true };
}

static int compare_self(const void *left, const void *right)
{
    const struct ranking_row *a = left, *b = right;
    int order = compare_u64(b->self_weight, a->self_weight);
    order = order ? order : compare_u64(b->total_weight, a->total_weight);
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : compare_u64(a->frame, b->frame);
    order = order ? order : compare_u64(a->zone, b->zone);
    order = order ? order : compare_u64(a->process, b->process);
    return order ? order : compare_u64(a->thread, b->thread);
}

static int compare_total(const void *left, const void *right)
{
    const struct ranking_row *a = left, *b = right;
    int order = compare_u64(b->total_weight, a->total_weight);
    return order ? order : compare_self(a, b);
}

void ranking_row_add(struct ranking_row *row, u64 samples, u64 weight, double variance)
{
    row->self_samples += samples;
    row->total_samples += samples;
    row->self_weight += weight;
    row->total_weight += weight;
    row->self_variance += variance;
    row->total_variance += variance;
}

// Row i is that of label i. Only the outermost node with a label adds to its total.
static void add_nodes(struct ranking_row *rows, const struct call_tree *tree,
                      const struct tables *tables)
{
    scoped(memory_free) u32 *times_on_path =
        alloc_zeroed(interner_count(&tree->labels), sizeof(u32));
    scoped(vector_release) u32_vector path = { 0 };
    u32 depth = 0;
    for (u32 index = 0; (index = call_tree_next(tree, index, &depth));) {
        const struct call_node *node = &tree->nodes.items[index];
        while (path.count && path.count >= depth)
            times_on_path[path.items[--path.count]]--;
        if (tables_frame_function(tables, node->frame).kind == FUNCTION_ROOT) {
            ranking_row_add(&rows[0], node->self_samples, node->self_weight, node->self_variance);
            vector_push(&path, 0);
            times_on_path[0]++;
            continue;
        }
        vector_push(&path, node->label);

        struct ranking_row *row = &rows[node->label];
        row->name = interner_text(&tree->labels, node->label);
        row->frame = node->frame;
        row->self_samples += node->self_samples;
        row->self_weight += node->self_weight;
        row->self_variance += node->self_variance;
        if (!times_on_path[node->label]++) {
            row->total_samples += node->total_samples;
            row->total_weight += node->total_weight;
            row->total_variance += node->total_variance;
        }
    }
}

void ranking_from_tree(struct ranking *ranking, const struct call_tree *tree,
                       const struct tables *tables)
{
    *ranking = (struct ranking){ 0 };
    vector_resize(&ranking->rows, interner_count(&tree->labels));
    struct ranking_row *rows = ranking->rows.items;
    add_nodes(rows, tree, tables);
    rows[0].name = NO_FRAMES_LABEL;
    ranking_row_add(&rows[0], tree->nodes.items[0].self_samples, tree->nodes.items[0].self_weight,
                    tree->nodes.items[0].self_variance);

    size_t kept = 0;
    for (size_t i = 0; i < ranking->rows.count; i++) {
        if (rows[i].total_samples)
            rows[kept++] = rows[i];
    }
    ranking->rows.count = kept;
    vector_sort(&ranking->rows, compare_self);
}

// What stays the same of a process or thread from one file of an agent's folder to the next.
struct identity {
    u32 pid, tid;
    string_id exe, command, thread_name;
};

static struct identity identify(const struct recording *recording, struct thread_row thread)
{
    const struct process_row *process = &recording->processes.items[thread.process];
    return (struct identity){ process->pid, thread.tid, process->exe, process->command,
                              thread.name };
}

static u32 row_of(struct ranking *ranking, struct map *indexes, struct identity identity,
                  struct ranking_row row)
{
    bool added;
    u32 *index = map_insert(indexes, &identity, &added);
    if (added) {
        *index = (u32)ranking->rows.count;
        row.name = interner_keep_text(&ranking->names, row.name);
        vector_push(&ranking->rows, row);
    }
    return *index;
}

static u32 process_row_of(struct ranking *ranking, struct map *indexes,
                          const struct profile *profile, process_id id)
{
    u32 index =
        row_of(ranking, indexes, identify(profile->recording, (struct thread_row){ .process = id }),
               (struct ranking_row){ .name = profile_process_name(profile, id), .process = id });
    // Of a program that executed itself again, the last run says what it is.
    const struct process_row *processes = profile->recording->processes.items;
    process_id *shown = &ranking->rows.items[index].process;
    if (processes[id].start_ns > processes[*shown].start_ns)
        *shown = id;
    return index;
}

// Both fill in the row of each thread.
static void add_processes(struct ranking *ranking, const struct profile *profile, u32 *thread_rows)
{
    const struct recording *recording = profile->recording;
    scoped(map_free) struct map indexes = map_of(struct identity, u32);
    scoped(map_free) struct map counted = map_of(u32[2], bool);
    for (process_id id = 1; id < recording->processes.count; id++)
        process_row_of(ranking, &indexes, profile, id);
    for (thread_id id = 1; id < recording->threads.count; id++) {
        const struct thread_row *thread = &recording->threads.items[id];
        thread_rows[id] = process_row_of(ranking, &indexes, profile, thread->process);
        bool added;
        map_insert(&counted, (u32[]){ thread_rows[id], thread->tid }, &added);
        ranking->rows.items[thread_rows[id]].thread_count += added;
    }
}

static void add_threads(struct ranking *ranking, const struct profile *profile, u32 *thread_rows)
{
    const struct recording *recording = profile->recording;
    scoped(map_free) struct map indexes = map_of(struct identity, u32);
    for (thread_id id = 1; id < recording->threads.count; id++) {
        struct thread_row thread = recording->threads.items[id];
        struct ranking_row row = {
            .name = profile_thread_name(profile, id),
            .thread = id,
            .process = thread.process,
        };
        thread_rows[id] = row_of(ranking, &indexes, identify(recording, thread), row);
    }
}

void ranking_build(struct ranking *ranking, const struct profile *profile, enum ranking_key key)
{
    if (key != RANK_BY_THREAD && key != RANK_BY_PROCESS) {
        scoped(call_tree_free) struct call_tree tree;
        call_tree_build_named(&tree, profile, ranking_naming(&key));
        ranking_from_tree(ranking, &tree, profile->tables);
        ranking->names = tree.labels;
        tree.labels = (struct interner){ 0 };
        return;
    }

    *ranking = (struct ranking){ 0 };
    scoped(memory_free) u32 *thread_rows =
        alloc_zeroed(profile->recording->threads.count, sizeof(u32));
    (key == RANK_BY_THREAD ? add_threads : add_processes)(ranking, profile, thread_rows);
    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        ranking_row_add(&ranking->rows.items[thread_rows[total->thread]], total->samples,
                        total->weight, total->variance);
    }
    vector_sort(&ranking->rows, compare_self);
}

void ranking_sort_by_self(struct ranking *ranking)
{
    vector_sort(&ranking->rows, compare_self);
}

void ranking_sort_by_total(struct ranking *ranking)
{
    vector_sort(&ranking->rows, compare_total);
}

void ranking_free(struct ranking *ranking)
{
    vector_free(&ranking->rows);
    interner_free(&ranking->names);
}
