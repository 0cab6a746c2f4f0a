#include "analysis/source/line_weights.h"

#include "analysis/focus.h"
#include "base/scope.h"
#include "base/text.h"

// What a function or a line has been given so far.
struct tally {
    u32 index;
    size_t last_total; // From 1: recursion adds to a total only once.
};

struct counter {
    const struct profile *profile;
    sampled_functions *functions;
    bool *is_wanted;        // By function id.
    struct map by_function; // Function id -> struct tally
    struct map by_line;     // Function id, file and line -> struct tally
};

static void counter_free(struct counter *counter)
{
    free(counter->is_wanted);
    map_free(&counter->by_function);
    map_free(&counter->by_line);
}

static function_id function_at(const struct profile *profile, frame_id frame)
{
    return profile_identity(profile, profile->tables->frames.items[frame].function).function;
}

static void add_weight(struct line_weight *weight, struct tally *tally, size_t number,
                       const struct stack_total *total, bool is_self)
{
    if (tally->last_total == number)
        return;
    tally->last_total = number;
    weight->total += total->weight;
    weight->total_samples += total->samples;
    weight->self += is_self ? total->weight : 0;
    weight->self_samples += is_self ? total->samples : 0;
}

static void count_frame(struct counter *counter, size_t number, frame_id id, bool is_self)
{
    const struct profile *profile = counter->profile;
    const struct stack_total *total = &profile->totals.items[number - 1];
    function_id key = function_at(profile, id);
    bool added;
    struct tally *tally = map_insert(&counter->by_function, &key, &added);
    if (added) {
        tally->index = (u32)counter->functions->count;
        vector_push(counter->functions,
                    (struct sampled_function){
                        .function = key,
                        .process = profile->recording->threads.items[total->thread].process });
    }
    struct sampled_function *function = &counter->functions->items[tally->index];
    is_self &= tally->last_total != number;
    add_weight(&function->weight, tally, number, total, is_self);

    struct frame_row frame = profile->tables->frames.items[id];
    if (!frame.file || !frame.line)
        frame.file = frame.line = 0;
    tally = map_insert(&counter->by_line, (u32[]){ key, frame.file, frame.line }, &added);
    if (added) {
        tally->index = (u32)function->lines.count;
        vector_push(&function->lines,
                    (struct sampled_line){ .file = frame.file, .line = frame.line, .frame = id });
    }
    add_weight(&function->lines.items[tally->index].weight, tally, number, total, is_self);
}

static void count_stacks(struct counter *counter)
{
    const struct tables *tables = counter->profile->tables;
    for (size_t i = 0; i < counter->profile->totals.count; i++) {
        bool calls_managed = false, calls_any = false;
        for (stack_id stack = counter->profile->totals.items[i].stack; stack;
             stack = tables->stacks.items[stack].parent) {
            frame_id frame = tables->stacks.items[stack].frame;
            bool is_managed = tables_frame_function(tables, frame).kind == FUNCTION_MANAGED;
            if (counter->is_wanted[function_at(counter->profile, frame)])
                count_frame(counter, i + 1, frame, is_managed ? !calls_managed : !calls_any);
            calls_managed |= is_managed;
            calls_any |= !(tables->frames.items[frame].flags & FRAME_INLINED);
        }
    }
}

static bool has_name(const char *whole, const char *name, bool may_lack_scope)
{
    if (!may_lack_scope || !*name)
        return text_equal(whole, name);
    size_t size = strlen(name), whole_size = strlen(whole);
    return whole_size > size && text_ends_with(whole, name) &&
           strchr(".:#\\", whole[whole_size - size - 1]);
}

static void count_named(struct counter *counter, const char *name, bool may_lack_scope)
{
    const struct tables *tables = counter->profile->tables;
    for (function_id id = 1; id < tables->functions.count; id++) {
        struct function_row function = tables->functions.items[id];
        counter->is_wanted[id] = function.kind != FUNCTION_ROOT &&
                                 has_name(tables_text(tables, function.name), name, may_lack_scope);
    }
    count_stacks(counter);
}

static struct error *count_matching(struct counter *counter, const char *text)
{
    const struct tables *tables = counter->profile->tables;
    scoped(focus_free) struct focus focus;
    struct error *err = focus_init(&focus, counter->profile, "the function", text);
    for (frame_id id = 1; !err && id < tables->frames.count; id++) {
        if (focus_has_frame(&focus, id) && tables_frame_function(tables, id).kind != FUNCTION_ROOT)
            counter->is_wanted[function_at(counter->profile, id)] = true;
    }
    count_stacks(counter);
    return err;
}

static int compare_lines(const void *left, const void *right)
{
    const struct sampled_line *a = left, *b = right;
    return compare_u64(!a->file, !b->file) ?: compare_u64(a->file, b->file) ?: compare_u64(a->line, b->line);
}

static int compare_functions(const void *left, const void *right)
{
    const struct sampled_function *a = left, *b = right;
    return compare_u64(b->weight.total, a->weight.total) ?: compare_u64(a->function, b->function);
}

struct error *line_weights_find(const struct profile *profile, const char *name,
                                sampled_functions *out)
{
    *out = (sampled_functions){ 0 };
    scoped(counter_free) struct counter counter = {
        .profile = profile,
        .functions = out,
        .is_wanted = alloc_zeroed(profile->tables->functions.count, sizeof(bool)),
        .by_function = map_of(function_id, struct tally),
        .by_line = map_of(u32[3], struct tally),
    };
    count_named(&counter, name, false);
    if (!out->count)
        count_named(&counter, name, true);
    struct error *err = out->count ? NULL : count_matching(&counter, name);
    for (size_t i = 0; i < out->count; i++)
        vector_sort(&out->items[i].lines, compare_lines);
    vector_sort(out, compare_functions);
    return err;
}

void line_weights_free(sampled_functions *functions)
{
    for (size_t i = 0; i < functions->count; i++)
        vector_free(&functions->items[i].lines);
    vector_free(functions);
}
