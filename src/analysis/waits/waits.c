#include "analysis/waits/waits.h"

#include "analysis/own/standard_library.h"
#include "base/scope.h"
#include "base/text.h"

// These take the frames root first, and look for the innermost that is at least of that origin.
static struct wait_place managed_place(const struct profile *profile, const u32_vector *frames,
                                       enum origin least)
{
    struct wait_place place = { 0 };
    for (size_t i = frames->count; i-- && !place.own;) {
        frame_id frame = frames->items[i];
        if (tables_frame_function(profile->tables, frame).kind != FUNCTION_MANAGED)
            continue;
        if (profile_frame_origin(profile, frame) >= least)
            place.own = frame;
        else if (!place.call)
            place.call = frame;
    }
    return place;
}

// Of the system's code, a runtime's own library says more than the C library under it.
static bool stands_out(const struct profile *profile, frame_id frame, enum origin least)
{
    if (least != ORIGIN_SYSTEM)
        return profile_frame_origin(profile, frame) >= least;
    function_id function = profile->tables->frames.items[frame].function;
    const char *module = text_base_name(profile_function_module(profile, function));
    return !profile_is_program_code(profile, function) && *module != '[' &&
           !standard_library_has_module(module);
}

static struct wait_place native_place(const struct profile *profile, const u32_vector *frames,
                                      enum origin least)
{
    frame_id innermost = 0, call = 0, in_kernel = 0;
    for (size_t i = frames->count; i--;) {
        frame_id frame = frames->items[i];
        struct function_row function = tables_frame_function(profile->tables, frame);
        if (function.kind == FUNCTION_KERNEL && !in_kernel &&
            !strstr(tables_text(profile->tables, function.name), "schedule"))
            in_kernel = frame;
        if (function.kind != FUNCTION_NATIVE && function.kind != FUNCTION_JIT)
            continue;
        if (stands_out(profile, frame, least))
            return (struct wait_place){ frame, call };
        call = frame;
        innermost = innermost ? innermost : frame;
    }
    return (struct wait_place){ 0, innermost ? innermost : in_kernel };
}

// A thread that a library has started has none of the program's code.
static struct wait_place find_place(const struct profile *profile, const u32_vector *frames)
{
    struct wait_place place = managed_place(profile, frames, ORIGIN_OWN);
    if (place.own || place.call)
        return place.own ? place : managed_place(profile, frames, ORIGIN_LIBRARY);
    for (int least = ORIGIN_OWN; least >= ORIGIN_SYSTEM && !place.own; least--)
        place = native_place(profile, frames, (enum origin)least);
    return place;
}

struct wait_place wait_places_find(struct wait_places *places, const struct profile *profile,
                                   stack_id stack)
{
    vector_resize(&places->by_stack, profile->tables->stacks.count);
    struct wait_place *place = &places->by_stack.items[stack];
    if (place->own || place->call)
        return *place;
    tables_stack_frames(profile->tables, stack, &places->frames);
    return *place = find_place(profile, &places->frames);
}

void wait_places_free(struct wait_places *places)
{
    vector_free(&places->by_stack);
    vector_free(&places->frames);
}

void wait_place_label(const struct profile *profile, struct wait_place place, struct buffer *out)
{
    if (place.own)
        profile_line_label(profile, place.own, out);
    if (place.own && place.call)
        buffer_add_text(out, " in ");
    if (place.call)
        profile_frame_label(profile, place.call, out);
    if (!place.own && !place.call)
        buffer_add_text(out, NO_FRAMES_LABEL);
}

const char *waker_name(const struct profile *profile, enum waker_kind kind, thread_id thread)
{
    static const char *const names[WAKER_KIND_COUNT] = {
        [WAKER_UNKNOWN] = "",
        [WAKER_INTERRUPT] = "timer or device",
        [WAKER_OUTSIDE] = "another process",
    };
    return kind == WAKER_THREAD ? profile_thread_name(profile, thread) : names[kind];
}

struct builder {
    const struct profile *profile;
    struct waits *waits;
    struct wait_places places;
    struct wait_classifier classifier;
    struct map by_stack; // Activity, traits and stack -> row.
    struct map by_label; // Activity, traits and label -> row.
    struct map wakers;   // Row, kind and thread -> time.
    struct buffer text;
};

static u32 row_of(struct builder *builder, enum activity activity, struct wait_traits traits,
                  stack_id stack)
{
    struct waits *waits = builder->waits;
    bool added;
    u32 *known = map_insert(&builder->by_stack,
                            (u32[]){ activity, traits.kind, traits.blocks_loop, stack }, &added);
    if (!added)
        return *known;

    struct wait_place place = wait_places_find(&builder->places, builder->profile, stack);
    builder->text.count = 0;
    wait_place_label(builder->profile, place, &builder->text);
    frame_id frame = place.own ?: place.call;
    profile_add_function_key(
        builder->profile, builder->profile->tables->frames.items[frame].function, &builder->text);
    u32 label = interner_add(&waits->labels, builder->text.items, builder->text.count);
    u32 *row = map_insert(&builder->by_label,
                          (u32[]){ activity, traits.kind, traits.blocks_loop, label }, &added);
    if (added) {
        *row = (u32)waits->rows.count;
        vector_push(&waits->rows,
                    (struct wait_row){ .activity = activity,
                                       .kind = traits.kind,
                                       .blocks_loop = traits.blocks_loop,
                                       .place = place,
                                       .where = interner_text(&waits->labels, label) });
    }
    return *known = *row;
}

static int compare_wakers(const void *left, const void *right)
{
    const struct waker_total *a = left, *b = right;
    int order = compare_u64(a->row, b->row);
    order = order ? order : compare_u64(b->weight, a->weight);
    order = order ? order : compare_u64(a->kind, b->kind);
    return order ? order : compare_u64(a->thread, b->thread);
}

static int compare_rows(const void *left, const void *right)
{
    const struct wait_row *a = left, *b = right;
    int order = compare_u64(a->kind == WAIT_IDLE, b->kind == WAIT_IDLE);
    order = order ? order : compare_u64(b->weight, a->weight);
    order = order ? order : strcmp(a->where, b->where);
    return order ? order : compare_u64(a->activity, b->activity);
}

static void attach_wakers(struct waits *waits, const struct map *wakers)
{
    for (struct map_entry entry = { 0 }; map_next(wakers, &entry);) {
        const u32 *key = entry.key;
        vector_push(&waits->wakers,
                    (struct waker_total){ key[0], key[1], key[2], *(u64 *)entry.value });
    }
    vector_sort(&waits->wakers, compare_wakers);
    for (size_t i = waits->wakers.count; i--;) {
        struct wait_row *row = &waits->rows.items[waits->wakers.items[i].row];
        row->wakers = &waits->wakers.items[i];
        row->waker_count++;
    }
}

void waits_build(struct waits *waits, const struct profile *profile)
{
    *waits = (struct waits){ 0 };
    struct builder builder = {
        .profile = profile,
        .waits = waits,
        .by_stack = map_of(u32[4], u32),
        .by_label = map_of(u32[4], u32),
        .wakers = map_of(u32[3], u64),
    };
    scoped(profile_reader_free) struct profile_reader in = profile_read(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        if (sample.state == STATE_ON_CPU)
            continue;
        struct wait_traits traits =
            wait_classify(&builder.classifier, profile, &sample, in.recorded);
        u32 row = row_of(&builder, sample_activity(&sample), traits, sample.stack);
        waits->rows.items[row].samples++;
        waits->rows.items[row].weight += sample.weight;
        waits->weight += sample.weight;
        waits->by_kind[traits.kind] += sample.weight;
        waits->blocked_loop_weight += traits.blocks_loop ? sample.weight : 0;
        u32 waker[] = { row, sample.waker_kind, sample.waker };
        *(u64 *)map_insert(&builder.wakers, waker, NULL) += sample.weight;
    }
    attach_wakers(waits, &builder.wakers);
    vector_sort(&waits->rows, compare_rows);

    wait_places_free(&builder.places);
    wait_classifier_free(&builder.classifier);
    map_free(&builder.by_stack);
    map_free(&builder.by_label);
    map_free(&builder.wakers);
    buffer_free(&builder.text);
}

void waits_free(struct waits *waits)
{
    vector_free(&waits->rows);
    vector_free(&waits->wakers);
    interner_free(&waits->labels);
}
