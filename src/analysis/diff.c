#include "analysis/diff.h"

#include <math.h>

#include "analysis/own/own_ranking.h"
#include "base/scope.h"

// Half of the false alarms are allowed to the total, and half to all functions together.
#define PART_ALARM_RATE (FALSE_ALARM_RATE / 2)
#define PART_ALARM_DEVIATIONS 2.807 // The normal distribution's two-sided bound for that rate.

#define MOST_EXACT_TRIALS 1e8 // Bytes that are counted nearly one by one make far more.

// The chance of `hits` or more in `trials`, where `hits` is above the mean.
static double binomial_tail(double hits, double trials, double chance)
{
    if (trials > MOST_EXACT_TRIALS)
        return erfc((hits - 0.5 - trials * chance) / sqrt(2 * trials * chance * (1 - chance))) / 2;
    double term = exp(lgamma(trials + 1) - lgamma(hits + 1) - lgamma(trials - hits + 1) +
                      hits * log(chance) + (trials - hits) * log1p(-chance));
    double sum = 0;
    while (hits <= trials && term > sum * 1e-12) {
        sum += term;
        term *= (trials - hits) / (hits + 1) * chance / (1 - chance);
        hits++;
    }
    return sum;
}

static double samples_of(const struct change *change, enum side side)
{
    u64 weight = side == BEFORE ? change->before_weight : change->after_weight;
    return round((double)weight / change->grain[side]);
}

// If a function took as long both times, this is the chance that a sample of it is a later one.
static double chance_of_after(const struct change *change)
{
    return change->grain[BEFORE] / (change->grain[BEFORE] + change->grain[AFTER]);
}

void change_add(struct change *change, enum side side, u64 weight, double variance)
{
    *(side == BEFORE ? &change->before_weight : &change->after_weight) += weight;
    change->variance[side] += variance;
}

static double heap_interval(const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    return (double)recording->sample_types.items[recording->heap_types[HEAP_ALLOCATED]].period;
}

// Small blocks make a row noisy and large ones hardly at all, so each row has a grain of its own.
// But one block that is nearly sure to be sampled is still missed now and then, which the variance
// of the other side does not show. So what the sides differ by is taken to be as noisy as can be.
static void find_heap_grain(const struct comparison *comparison, struct change *change)
{
    const struct profile *const *profiles = comparison->matching.profiles;
    double before = (double)change->before_weight, after = (double)change->after_weight;
    double intervals[] = { heap_interval(profiles[BEFORE]), heap_interval(profiles[AFTER]) };
    if (!intervals[BEFORE] || !intervals[AFTER])
        intervals[BEFORE] = intervals[AFTER] = fmax(fmax(intervals[BEFORE], intervals[AFTER]), 1);
    double most_variance = fmax(before * intervals[BEFORE] + after * intervals[AFTER], 1);
    double noise = (change->variance[BEFORE] + change->variance[AFTER]) / most_variance;
    double unlike = fabs(after * comparison->after_scale - before) / fmax(before + after, 1);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        double grain = comparison->unit == UNIT_BYTES
                           ? intervals[side] * fmax(noise, fmin(noise + unlike, 1))
                           : intervals[side] * noise + 1;
        change->grain[side] = fmax(grain, 1) * (side == AFTER ? comparison->after_scale : 1);
    }
}

struct change comparison_measure(const struct comparison *comparison, struct change change)
{
    memcpy(change.grain, comparison->grain, sizeof(change.grain));
    if (profile_heap_measure(comparison->matching.profiles[BEFORE]))
        find_heap_grain(comparison, &change);
    change.after_weight = (u64)round((double)change.after_weight * comparison->after_scale);
    if (comparison->is_exact) {
        change.p_value = change.before_weight == change.after_weight;
        return change;
    }
    double before = samples_of(&change, BEFORE), after = samples_of(&change, AFTER);
    double chance = chance_of_after(&change);
    double tail = after > (before + after) * chance
                      ? binomial_tail(after, before + after, chance)
                      : binomial_tail(before, before + after, 1 - chance);
    change.p_value = fmin(1, 2 * tail);
    return change;
}

// With too few samples no outcome would be a finding, so such a comparison risks no false alarm.
static bool can_be_real(const struct change *change)
{
    double chance = chance_of_after(change);
    double samples = samples_of(change, BEFORE) + samples_of(change, AFTER);
    return 2 * pow(fmin(chance, 1 - chance), samples) < PART_ALARM_RATE;
}

// Bonferroni's bound, which holds however the changes depend on each other.
void changes_judge(struct change *const *changes, size_t count)
{
    size_t tests = 0;
    for (size_t i = 0; i < count; i++)
        tests += can_be_real(changes[i]);
    for (size_t i = 0; i < count; i++)
        changes[i]->real = changes[i]->p_value * (double)max_u64(tests, 1) < PART_ALARM_RATE;
}

double comparison_resolution(const struct comparison *comparison)
{
    if (comparison->is_exact)
        return 1;
    double grains = comparison->whole.grain[BEFORE] + comparison->whole.grain[AFTER];
    double mean =
        ((double)comparison->whole.before_weight + (double)comparison->whole.after_weight) / 2;
    return PART_ALARM_DEVIATIONS * sqrt(mean * grains);
}

// The weight that equal samples would need to be as noisy as the profile's. Ticks of unequal weight
// are noisier than their mean suggests. A long wait is measured, so to count it as samples is safe.
// A side without samples, whose type has no fixed period, can only be taken to be like the other.
static double grain_of(const struct profile *profile, const struct profile *other)
{
    if (!profile->counts.samples && !profile_period(profile))
        profile = other;
    const struct profile_counts *counts = &profile->counts;
    double of_samples = counts->sampled_squares / (double)max_u64(counts->sampled_weight, 1);
    return fmax((double)max_u64(profile_period(profile), 1), round(of_samples));
}

static bool is_exact_count(const struct profile *profile)
{
    return profile->unit == UNIT_COUNT && profile_period(profile) == 1 &&
           !profile->recording->losses.samples;
}

// `indexes` is by name, and has one more than the index of its row.
static void add_side(struct comparison *comparison, enum side side, const struct call_tree *tree,
                     function_changes *functions, u32_vector *indexes)
{
    scoped(ranking_free) struct ranking ranking;
    ranking_from_tree(&ranking, tree, comparison->matching.profiles[side]->tables);
    for (size_t i = 0; i < ranking.rows.count; i++) {
        const struct ranking_row *row = &ranking.rows.items[i];
        if (!row->frame && functions == &comparison->own_functions)
            continue;
        u32 name = interner_add_text(&comparison->names, row->name);
        vector_resize(indexes, interner_count(&comparison->names));
        if (!indexes->items[name]) {
            vector_push(functions, (struct function_change){
                                       .name = interner_text(&comparison->names, name) });
            indexes->items[name] = (u32)functions->count;
        }
        struct function_change *function = &functions->items[indexes->items[name] - 1];
        function->is_own |= row->frame && profile_frame_origin(comparison->matching.profiles[side],
                                                               row->frame) == ORIGIN_OWN;
        change_add(&function->self, side, row->self_weight, row->self_variance);
        change_add(&function->total, side, row->total_weight, row->total_variance);
    }
}

static void add_functions(struct comparison *comparison)
{
    struct matching *matching = &comparison->matching;
    scoped(vector_release) u32_vector indexes = { 0 };
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        call_tree_build_named(&comparison->trees[side], matching->profiles[side],
                              matching_naming(matching));
        add_side(comparison, side, &comparison->trees[side], &comparison->functions, &indexes);
    }
    if (!own_code_is_buried(matching->profiles[BEFORE]) &&
        !own_code_is_buried(matching->profiles[AFTER]))
        return;
    indexes.count = 0;
    struct frame_naming naming = matching_own_naming(matching);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        scoped(call_tree_free) struct call_tree tree;
        call_tree_build_named(&tree, matching->profiles[side], naming);
        add_side(comparison, side, &tree, &comparison->own_functions, &indexes);
    }
}

static int compare_sizes(struct change a, struct change b)
{
    return compare_u64((u64)fabs(change_weight(b)), (u64)fabs(change_weight(a)));
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    int order = b->self.real - a->self.real;
    if (!order && !a->self.real)
        order = b->total.real - a->total.real;
    if (!order && (a->self.real || !a->total.real))
        order = compare_sizes(a->self, b->self);
    order = order ? order : compare_sizes(a->total, b->total);
    return order ? order : strcmp(a->name, b->name);
}

static void judge_functions(struct comparison *comparison)
{
    function_changes *const lists[] = { &comparison->functions, &comparison->own_functions };
    scoped(vector_release) vector(struct change *) changes = { 0 };
    for (size_t list = 0; list < array_count(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            vector_push(&changes, &lists[list]->items[i].self);
            vector_push(&changes, &lists[list]->items[i].total);
        }
    }
    for (size_t i = 0; i < changes.count; i++)
        *changes.items[i] = comparison_measure(comparison, *changes.items[i]);
    changes_judge(changes.items, changes.count);
    for (size_t list = 0; list < array_count(lists); list++) {
        vector_sort(lists[list], compare_functions);
        for (size_t i = 0; i < lists[list]->count; i++)
            comparison->real_count +=
                lists[list]->items[i].self.real || lists[list]->items[i].total.real;
    }
}

void comparison_build(struct comparison *comparison, const struct profile *before,
                      const struct profile *after, bool normalise)
{
    u64 before_weight = before->counts.weight, after_weight = after->counts.weight;
    double scale = normalise && before_weight && after_weight
                       ? (double)before_weight / (double)after_weight
                       : 1;
    *comparison = (struct comparison){
        .after_scale = scale,
        .grain = { grain_of(before, after), grain_of(after, before) * scale },
        .unit = before->unit,
        .is_exact = scale == 1 && is_exact_count(before) && is_exact_count(after),
    };
    matching_init(&comparison->matching, before, after);
    change_add(&comparison->whole, BEFORE, before_weight, before->counts.variance);
    change_add(&comparison->whole, AFTER, after_weight, after->counts.variance);
    comparison->whole = comparison_measure(comparison, comparison->whole);
    comparison->whole.real = comparison->whole.p_value < PART_ALARM_RATE;

    add_functions(comparison);
    judge_functions(comparison);
}

void comparison_free(struct comparison *comparison)
{
    matching_free(&comparison->matching);
    call_tree_free(&comparison->trees[BEFORE]);
    call_tree_free(&comparison->trees[AFTER]);
    interner_free(&comparison->names);
    vector_free(&comparison->functions);
    vector_free(&comparison->own_functions);
}
