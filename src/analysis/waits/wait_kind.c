#include "analysis/waits/wait_rules.h"
#include "base/text.h"

// One stack, from its root on.
struct walk {
    struct wait_classifier *classifier;
    const struct profile *profile;
    const frame_id *frames;
    size_t count;
    size_t after_own; // The index that follows the innermost own frame; 0 if there is none.
};

static function_id function_at(const struct walk *walk, size_t index)
{
    return walk->profile->tables->frames.items[walk->frames[index]].function;
}

static struct function_row row_at(const struct walk *walk, size_t index)
{
    return walk->profile->tables->functions.items[function_at(walk, index)];
}

// The program's own functions may have any name.
static const struct wait_rule *rule_at(const struct walk *walk, size_t index)
{
    function_id function = function_at(walk, index);
    u32 *known = &walk->classifier->rules.items[function];
    if (!*known)
        *known = profile_origin(walk->profile, function) == ORIGIN_OWN
                     ? 1
                     : (u32)(2 + wait_rule_find(walk->profile->tables, row_at(walk, index)));
    return *known > 1 ? &wait_rules[*known - 2] : NULL;
}

// The name of the next managed frame, or NULL.
static const char *managed_callee(const struct walk *walk, size_t index)
{
    while (++index < walk->count) {
        if (row_at(walk, index).kind == FUNCTION_MANAGED)
            return tables_text(walk->profile->tables, row_at(walk, index).name);
    }
    return NULL;
}

static bool applies(const struct walk *walk, const struct wait_rule *rule, size_t index,
                    bool is_through_library)
{
    switch (rule->condition) {
    case RULE_WITHOUT_LIBRARY:
        return !is_through_library;
    case RULE_FROM_OWN:
        return !walk->after_own || index == walk->after_own;
    case RULE_INNERMOST:
        return !managed_callee(walk, index);
    case RULE_SELECTING:
        return text_ends_with(managed_callee(walk, index) ?: "", "select");
    default:
        return true;
    }
}

// The outermost function below the program's own says most: that is the one that it called.
static const struct wait_rule *find_call(const struct walk *walk, bool *parks)
{
    const struct wait_rule *found = NULL;
    bool is_through_library = false;
    for (size_t i = walk->after_own; i < walk->count; i++) {
        const struct wait_rule *rule = rule_at(walk, i);
        *parks |= rule && rule->effect == RULE_PARKS;
        if (!found && rule && rule->effect <= RULE_IDLES &&
            applies(walk, rule, i, is_through_library))
            found = rule;
        is_through_library |=
            walk->after_own &&
            profile_frame_origin(walk->profile, walk->frames[i]) == ORIGIN_LIBRARY;
    }
    return found;
}

// With no own frame inside the loop, only a coroutine shows that this is not the loop's own wait.
static bool is_in_loop(const struct walk *walk)
{
    bool is_inside = false;
    for (size_t i = 0; i < walk->count; i++) {
        const struct wait_rule *rule = rule_at(walk, i);
        if (rule && rule->effect == RULE_LEAVES_LOOP)
            is_inside = false;
        else if (row_at(walk, i).flags & FUNCTION_COROUTINE ||
                 (rule && rule->effect == RULE_RUNS_LOOP && i < walk->after_own))
            is_inside = true;
    }
    return is_inside;
}

// A runtime's helpers and a library's pools sleep or wait in ways without number.
static bool is_background(const struct walk *walk, const struct sample *sample)
{
    if (walk->after_own || !profile_origins(walk->profile)->has_own || !walk->count ||
        row_at(walk, 0).kind == FUNCTION_MARK)
        return false;
    bool is_managed = row_at(walk, 0).kind == FUNCTION_MANAGED || managed_callee(walk, 0);
    bool polls = false;
    for (size_t i = 0; i < walk->count && !is_managed; i++)
        polls |= text_holds_any(tables_text(walk->profile->tables, row_at(walk, i).name),
                                TEXTS("poll", "select"));
    return sample->suspended_tasks || sample->state == STATE_SLEEPING ||
           sample->state == STATE_LOCK || polls;
}

// gevent's joins, queues and events are compiled, so a greenlet has no frame for them.
static bool is_in_compiled_wait(const struct walk *walk, const struct sample *sample)
{
    if (!sample->suspended_tasks || !walk->count || walk->after_own != walk->count)
        return false;
    struct function_row innermost = row_at(walk, walk->count - 1);
    return innermost.kind == FUNCTION_MANAGED && !(innermost.flags & FUNCTION_COROUTINE);
}

static struct wait_traits classify(const struct walk *walk, const struct sample *sample)
{
    bool parks = false;
    const struct wait_rule *rule = find_call(walk, &parks);
    struct wait_traits traits = {
        .kind = rule ? rule->effect : WAIT_OTHER,
        .futex = rule && !parks ? rule->futex : FUTEX_IS_WAITERS,
        .blocks_loop = !sample->suspended_tasks && is_in_loop(walk),
    };
    if (!rule && (is_background(walk, sample) || is_in_compiled_wait(walk, sample)))
        traits.kind = WAIT_IDLE;
    if (rule && rule->condition == RULE_UNDER_MANAGED && !managed_callee(walk, 0))
        traits.kind = WAIT_OTHER;
    // A page fault or a sleep inside a lock's code is no wait for the lock.
    bool is_for_lock =
        sample->suspended_tasks || sample->state == STATE_LOCK || sample->state == STATE_BLOCKED;
    if (traits.kind == WAIT_IDLE ? traits.blocks_loop : !is_for_lock)
        traits.kind = WAIT_OTHER;
    return traits;
}

struct wait_traits wait_classify(struct wait_classifier *classifier, const struct profile *profile,
                                 const struct sample *sample, stack_id recorded)
{
    if (sample->state == STATE_RUNNABLE || sample->gil == GIL_AWAITED)
        return (struct wait_traits){ .kind = WAIT_OTHER };
    // The interpreter has ended under a thread, so nothing was waiting for that.
    if (sample->gil == GIL_NOT_INITIALISED && sample->end == END_MANAGED_MISMATCH)
        return (struct wait_traits){ .kind = WAIT_IDLE };
    if (!classifier->by_stack.key_size)
        classifier->by_stack = map_of(u32[3], struct wait_traits);
    bool added;
    u32 key[] = { recorded, sample->state, !sample->suspended_tasks };
    struct wait_traits *traits = map_insert(&classifier->by_stack, key, &added);
    if (!added)
        return *traits;

    vector_resize(&classifier->rules, profile->tables->functions.count);
    tables_stack_frames(profile->tables, recorded, &classifier->frames);
    struct walk walk = { classifier, profile, classifier->frames.items, classifier->frames.count,
                         classifier->frames.count };
    while (walk.after_own &&
           profile_frame_origin(profile, walk.frames[walk.after_own - 1]) != ORIGIN_OWN)
        walk.after_own--;
    return *traits = classify(&walk, sample);
}

void wait_classifier_free(struct wait_classifier *classifier)
{
    map_free(&classifier->by_stack);
    vector_free(&classifier->rules);
    vector_free(&classifier->frames);
}

const char *wait_kind_name(enum wait_kind kind)
{
    return kind == WAIT_IDLE ? "idle" : kind == WAIT_CONTENTION ? "contention" : "other";
}
