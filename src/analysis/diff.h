// Two profiles side by side: what weight each function had in either, and whether sampling alone
// could explain the difference. docs/reports.md gives the statistics.
#pragma once

#include "analysis/diff_keys.h"
#include "analysis/flat_profile.h"

// The chance that two recordings of the same thing give any finding.
#define FALSE_ALARM_RATE 0.01

struct change {
    u64 before_weight, after_weight;
    double variance[SIDE_COUNT]; // Of a memory measure's weights.
    double grain[SIDE_COUNT];    // The weight of one sample, after scaling.
    double p_value;              // Two-sided, and not adjusted for the number of comparisons.
    bool real;                   // Beyond noise.
};

struct function_change {
    const char *name;
    struct change self, total;
    bool is_own;
};

typedef vector(struct function_change) function_changes;

struct comparison {
    struct matching matching;
    struct call_tree trees[SIDE_COUNT]; // With labels that are equal for the same function.
    struct interner names;

    double after_scale;       // What the later weights are multiplied by; 1 unless normalised.
    double grain[SIDE_COUNT]; // That of every change, but for a memory measure.
    enum unit unit;
    bool is_exact; // Every event was taken on both sides, so no change is noise.
    struct change whole;
    // Those with a real change first; then by the size of the change in self time, and in total.
    function_changes functions;
    // The program's own, each with the libraries that it calls. Empty where that adds nothing.
    function_changes own_functions;
    size_t real_count; // In both lists.
};

// With `normalise`, the later profile is scaled to the total of the earlier. The profiles must
// have one unit, and outlive the comparison.
void comparison_build(struct comparison *comparison, const struct profile *before,
                      const struct profile *after, bool normalise);
void comparison_free(struct comparison *comparison);

// Adds to one side of a change that has not been measured yet.
void change_add(struct change *change, enum side side, u64 weight, double variance);

// Takes weights as the profiles have them. The result is scaled, and not yet marked as real.
struct change comparison_measure(const struct comparison *comparison, struct change change);

// Marks the real ones among changes that are looked at together.
void changes_judge(struct change *const *changes, size_t count);

// About the least growth of the total that would count as real.
double comparison_resolution(const struct comparison *comparison);

static inline double change_weight(struct change change)
{
    return (double)change.after_weight - (double)change.before_weight;
}
