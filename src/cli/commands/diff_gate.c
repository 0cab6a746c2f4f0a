#include "cli/commands/diff_gate.h"

#include "analysis/measure.h"
#include "cli/report/weights.h"

static bool exceeds(const struct comparison *comparison, struct change change, double percent)
{
    return change.real &&
           100 * change_weight(change) > percent * (double)comparison->whole.before_weight;
}

static struct error *regression(const struct comparison *comparison, const char *subject,
                                const char *name, struct change change, double percent)
{
    if (!comparison->whole.before_weight)
        return error_new("%s%s grew from nothing to %s", subject, name,
                         unit_format(comparison->unit, change.after_weight).text);
    return error_new(
        "%s%s grew by %s, which is %.1f%% of the earlier total: above %g%%", subject, name,
        unit_format(comparison->unit, change.after_weight - change.before_weight).text,
        100 * change_weight(change) / (double)comparison->whole.before_weight, percent);
}

// To hold nothing in the end is a result, provided that allocations were seen.
static bool lacks_samples(const struct comparison *comparison, enum side side)
{
    const struct profile *profile = comparison->matching.profiles[side];
    if (profile_heap_measure(profile) == HEAP_LIVE)
        return !measure_total(profile->recording, &profile->selection,
                              profile->recording->heap_types[HEAP_ALLOCATED])
                    .samples;
    return !profile->counts.weight;
}

static const struct function_change *first_to_exceed(const struct comparison *comparison,
                                                     const function_changes *functions,
                                                     double percent)
{
    for (size_t i = 0; i < functions->count; i++) {
        if (exceeds(comparison, functions->items[i].self, percent))
            return &functions->items[i];
    }
    return NULL;
}

static struct error *blame_own_code(const struct comparison *comparison, struct error *err)
{
    const struct function_change *function =
        first_to_exceed(comparison, &comparison->own_functions, 0)
            ?: first_to_exceed(comparison, &comparison->functions, 0);
    if (!function)
        return err;
    u64 growth = function->self.after_weight - function->self.before_weight;
    return error_hint(err, "%s grew most, by %s.", function->name,
                      unit_format(comparison->unit, growth).text);
}

// A function's total is not held against it: a new wrapper has all the time of what it wraps.
struct error *diff_gate_check(const struct comparison *comparison, double percent)
{
    bool is_time = comparison->unit == UNIT_NANOSECONDS;
    // A gate that passes because nothing was recorded would hide every regression.
    if (lacks_samples(comparison, BEFORE) || lacks_samples(comparison, AFTER))
        return error_new("--fail-above has nothing to compare: %s has no samples",
                         lacks_samples(comparison, BEFORE) ? "BEFORE" : "AFTER");
    if (exceeds(comparison, comparison->whole, percent))
        return blame_own_code(comparison,
                              regression(comparison, is_time ? "the total time" : "the total", "",
                                         comparison->whole, percent));
    const struct function_change *function =
        first_to_exceed(comparison, &comparison->own_functions, percent);
    if (function)
        return regression(comparison, "with the libraries that it calls, ", function->name,
                          function->self, percent);
    function = first_to_exceed(comparison, &comparison->functions, percent);
    return function ? regression(comparison, is_time ? "the self time of " : "the self weight of ",
                                 function->name, function->self, percent)
                    : NULL;
}
