// Two profiles side by side: what time each function had in either, and whether sampling alone
// could explain the difference. docs/reports.md gives the statistics.
#pragma once

#include "analysis/diff_keys.h"
#include "analysis/flat_profile.h"

// The chance that two recordings of the same thing give any finding.
#define FALSE_ALARM_RATE 0.01

struct change {
    u64 before_ns, after_ns;
    double p_value; // Two-sided, and not adjusted for the number of comparisons.
    bool real;      // Beyond noise.
};

struct function_change {
    const char *name;
    struct change self, total;
};

struct comparison {
    struct matching matching;
    struct call_tree trees[SIDE_COUNT]; // With labels that are equal for the same function.
    struct interner names;

    double after_scale;           // What the later times are multiplied by; 1 unless normalised.
    double period_ns[SIDE_COUNT]; // The time of one sample, after scaling.
    struct change whole;
    // Those with a real change first; then by the size of the change in self time, and in total.
    vector(struct function_change) functions;
    size_t real_count;
};

// With `normalise`, the later profile is scaled to the total of the earlier. The profiles must
// outlive the comparison.
void comparison_build(struct comparison *comparison, const struct profile *before,
                      const struct profile *after, bool normalise);
void comparison_free(struct comparison *comparison);

// Takes times as the profiles have them. The result is scaled, and not yet marked as real.
struct change comparison_measure(const struct comparison *comparison, u64 before_ns, u64 after_ns);

// Marks the real ones among changes that are looked at together.
void comparison_judge(const struct comparison *comparison, struct change *const *changes,
                      size_t count);

// About the least growth of the total that would count as real.
double comparison_resolution_ns(const struct comparison *comparison);

static inline double change_ns(struct change change)
{
    return (double)change.after_ns - (double)change.before_ns;
}
