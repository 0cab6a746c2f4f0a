#include "analysis/waits/task_ranking.h"

#include "analysis/waits/wait_kind.h"
#include "base/scope.h"

static bool has_coroutine(const struct tables *tables, const u32_vector *frames)
{
    for (size_t i = 0; i < frames->count; i++) {
        if (tables_frame_function(tables, frames->items[i]).flags & FUNCTION_COROUTINE)
            return true;
    }
    return false;
}

// Leaves the frames that have a row, of those of one stack: its coroutines, or in a task with a
// stack of its own the program's functions. A task without any is known by its first.
static void keep_rows(const struct profile *profile, u32_vector *frames)
{
    const struct tables *tables = profile->tables;
    bool is_await_chain = has_coroutine(tables, frames);
    frame_id fallback = 0;
    size_t kept = 0;
    for (size_t i = 0; i < frames->count; i++) {
        frame_id frame = frames->items[i];
        struct function_row function = tables_frame_function(tables, frame);
        bool can_wait =
            is_await_chain ? function.flags & FUNCTION_COROUTINE : function.kind != FUNCTION_ROOT;
        if (can_wait && (is_await_chain ? !language_is_task_library(tables, function)
                                        : profile_frame_origin(profile, frame) == ORIGIN_OWN))
            frames->items[kept++] = frame;
        else if (!fallback && (can_wait || function.kind == FUNCTION_MARK))
            fallback = frame;
    }
    frames->count = kept;
    if (!kept)
        vector_push(frames, fallback);
}

// Row i is that of name i + 1.
static u32 row_of(struct ranking *ranking, const struct profile *profile, frame_id frame)
{
    scoped(buffer_free) struct buffer label = { 0 };
    if (frame)
        profile_function_label(profile, profile->tables->frames.items[frame].function, &label);
    u32 name = interner_add_text(&ranking->names, frame ? buffer_text(&label) : NO_FRAMES_LABEL);
    if (name > ranking->rows.count)
        vector_push(&ranking->rows, (struct ranking_row){
                                        .name = interner_text(&ranking->names, name),
                                        .frame = frame,
                                    });
    return name - 1;
}

// By selected stack.
static u64 *find_idle_weights(const struct profile *profile)
{
    u64 *weights = alloc_zeroed(profile->tables->stacks.count, sizeof(u64));
    scoped(wait_classifier_free) struct wait_classifier classifier = { 0 };
    scoped(profile_reader_free) struct profile_reader in = profile_read(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        if (sample.state != STATE_ON_CPU &&
            wait_classify(&classifier, profile, &sample, in.recorded).kind == WAIT_IDLE)
            weights[sample.stack] += sample.weight;
    }
    return weights;
}

static int compare_idle_last(const void *left, const void *right)
{
    const struct ranking_row *a = left, *b = right;
    return compare_u64(!a->self_weight, !b->self_weight) ?: compare_u64(task_row_is_idle(a), task_row_is_idle(b))
        ?: compare_u64(b->self_weight, a->self_weight)
        ?: compare_u64(b->total_weight, a->total_weight) ?: strcmp(a->name, b->name);
}

void task_ranking_build(struct ranking *ranking, const struct profile *profile)
{
    *ranking = (struct ranking){ 0 };
    scoped(memory_free) u64 *idle_weights = find_idle_weights(profile);
    scoped(vector_release) u32_vector frames = { 0 };
    scoped(vector_release) u64_vector counted_in = { 0 }; // By row: one more than the last total.
    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        tables_stack_frames(profile->tables, total->stack, &frames);
        keep_rows(profile, &frames);
        for (size_t j = 0; j < frames.count; j++) {
            u32 index = row_of(ranking, profile, frames.items[j]);
            struct ranking_row *row = &ranking->rows.items[index];
            vector_resize(&counted_in, ranking->rows.count);
            if (counted_in.items[index] != i + 1) {
                counted_in.items[index] = i + 1;
                row->total_samples += total->samples;
                row->total_weight += total->weight;
                row->total_variance += total->variance;
            }
            if (j + 1 == frames.count) {
                row->self_samples += total->samples;
                row->self_weight += total->weight;
                row->self_variance += total->variance;
                u64 idle_weight = min_u64(idle_weights[total->stack], total->weight);
                row->idle_weight += idle_weight;
                idle_weights[total->stack] -= idle_weight;
            }
        }
    }
    vector_sort(&ranking->rows, compare_idle_last);
}
