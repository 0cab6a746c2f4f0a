#include "analysis/own/own_ranking.h"

#include "analysis/own/standard_library.h"
#include "base/scope.h"
#include "base/text.h"

enum { FAIR_SHARE = 20 }; // One in that many.

// By stack id: the part of it that ends in its innermost frame of that ranking, or 0.
static stack_id *find_innermost(const struct profile *profile, enum ranking_key key)
{
    const struct tables *tables = profile->tables;
    stack_id *found = alloc_zeroed(tables->stacks.count, sizeof(*found));
    for (stack_id id = 1; id < tables->stacks.count; id++) {
        struct stack_row stack = tables->stacks.items[id];
        found[id] = ranking_has_frame(profile, key, stack.frame) ? id : found[stack.parent];
    }
    return found;
}

// The outermost managed frame between the two, or else the outermost with a name.
static frame_id callee_between(const struct tables *tables, stack_id outer, stack_id inner)
{
    frame_id callee = 0;
    bool is_managed = false;
    for (; inner != outer; inner = tables->stacks.items[inner].parent) {
        frame_id frame = tables->stacks.items[inner].frame;
        struct function_row function = tables_frame_function(tables, frame);
        if (function.flags & (FUNCTION_UNNAMED | FUNCTION_LOST) ||
            (is_managed && function.kind != FUNCTION_MANAGED))
            continue;
        callee = frame;
        is_managed = function.kind == FUNCTION_MANAGED;
    }
    return callee;
}

struct own_call own_heaviest_call(const struct profile *profile, frame_id frame)
{
    const struct tables *tables = profile->tables;
    scoped(memory_free) stack_id *innermost = find_innermost(profile, RANK_BY_OWN_FUNCTION);
    scoped(map_free) struct map weights = map_of(u32[2], u64);
    struct own_call heaviest = { 0 };
    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        frame_id line = tables->stacks.items[innermost[total->stack]].frame;
        if (tables->frames.items[line].function != tables->frames.items[frame].function)
            continue;
        frame_id callee = callee_between(tables, innermost[total->stack], total->stack);
        u64 *weight =
            map_insert(&weights, (u32[]){ line, tables->frames.items[callee].function }, NULL);
        *weight += total->weight;
        if (callee && *weight > heaviest.weight)
            heaviest = (struct own_call){ line, callee, *weight };
    }
    return heaviest;
}

bool own_code_is_buried(const struct profile *profile)
{
    if (!profile_origins(profile)->has_own)
        return false;
    scoped(memory_free) stack_id *innermost = find_innermost(profile, RANK_BY_OWN_FUNCTION);
    u64 buried = 0;
    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        if (innermost[total->stack] && innermost[total->stack] != total->stack)
            buried += total->weight;
    }
    return buried > profile->counts.weight / FAIR_SHARE;
}

// What a frame says of where a stack is. The innermost frame of the highest rank speaks for it.
struct hint {
    u32 rank;
    const char *name;
};

static struct hint hint_of(const struct profile *profile, function_id id)
{
    const struct origins *origins = profile_origins(profile);
    struct function_row function = profile->tables->functions.items[id];
    struct function_origin found = origins_get(origins, id);
    const char *module = text_base_name(profile_module_label(profile, id));
    bool is_extension = module[language_size_without_tag(module)];
    if (found.origin != ORIGIN_SYSTEM)
        return (struct hint){ 4,
                              found.package && (function.kind == FUNCTION_MANAGED || is_extension)
                                  ? interner_text(&origins->packages, found.package)
                                  : module };
    switch (function.kind) {
    case FUNCTION_MANAGED:
        return (struct hint){ 3, "the standard library" };
    case FUNCTION_NATIVE:
        if (profile_is_program_code(profile, id))
            return (struct hint){ 3, "the runtime" };
        return (struct hint){ standard_library_has_module(module) ? 2 : 3, module };
    case FUNCTION_ROOT:
        return (struct hint){ 0 };
    default:
        return (struct hint){ 1, function.kind == FUNCTION_KERNEL
                                     ? "the kernel"
                                     : tables_text(profile->tables, function.name) };
    }
}

static const char *place_of(const struct profile *profile, stack_id stack)
{
    const struct tables *tables = profile->tables;
    struct hint best = { 0, "frames that are hidden" };
    for (; stack; stack = tables->stacks.items[stack].parent) {
        struct hint hint =
            hint_of(profile, tables->frames.items[tables->stacks.items[stack].frame].function);
        best = hint.rank > best.rank ? hint : best;
    }
    return best.name;
}

static int compare_rows(const void *left, const void *right)
{
    const struct outside_row *a = left, *b = right;
    return compare_u64(b->weight, a->weight) ?: strcmp(a->name, b->name);
}

void outside_build(struct outside *outside, const struct profile *profile, enum ranking_key key)
{
    *outside = (struct outside){ 0 };
    scoped(memory_free) stack_id *innermost = find_innermost(profile, key);
    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        if (innermost[total->stack])
            continue;
        const char *place = place_of(profile, total->stack);
        u32 name = interner_add_text(&outside->names, *place ? place : "unknown");
        vector_resize(&outside->rows, interner_count(&outside->names) - 1);
        outside->rows.items[name - 1].name = interner_text(&outside->names, name);
        outside->rows.items[name - 1].weight += total->weight;
        outside->weight += total->weight;
    }
    vector_sort(&outside->rows, compare_rows);
}

void outside_free(struct outside *outside)
{
    vector_free(&outside->rows);
    interner_free(&outside->names);
}
