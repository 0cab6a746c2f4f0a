#include "analysis/waits/task_ranking.h"

#include "base/scope.h"

// Leaves the frames that have a row, of those of one stack.
static void keep_coroutines(const struct tables *tables, u32_vector *frames)
{
    frame_id fallback = 0;
    size_t kept = 0;
    for (size_t i = 0; i < frames->count; i++) {
        frame_id frame = frames->items[i];
        struct function_row function = tables_frame_function(tables, frame);
        bool is_coroutine = function.flags & FUNCTION_COROUTINE;
        if (is_coroutine && !language_is_task_library(tables, function))
            frames->items[kept++] = frame;
        else if (!fallback && (is_coroutine || function.kind == FUNCTION_MARK))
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

void task_ranking_build(struct ranking *ranking, const struct profile *profile)
{
    *ranking = (struct ranking){ 0 };
    scoped(vector_release) u32_vector frames = { 0 };
    scoped(vector_release) u64_vector counted_in = { 0 }; // By row: one more than the last total.
    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        tables_stack_frames(profile->tables, total->stack, &frames);
        keep_coroutines(profile->tables, &frames);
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
            }
        }
    }
    ranking_sort_by_self(ranking);
}
