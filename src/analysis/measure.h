// Which measures a recording has, and which of them a selection means.
#pragma once

#include "analysis/profile.h"

// One thing that --measure can ask of a recording.
struct measure_entry {
    enum measure measure;
    sample_type_id type;
    const char *name;
    enum unit unit;
};

typedef vector(struct measure_entry) measure_vector;

bool measure_has_growth(const struct recording *recording); // Of the RSS.

// Appends those of time, and then one for each sample type.
void measure_list(const struct recording *recording, measure_vector *out);

struct type_total {
    u64 samples, weight;
    double variance; // Of a memory measure.
};

// Of one sample type other than time, within the selection's time. No other filter counts.
struct type_total measure_total(const struct recording *recording,
                                const struct selection *selection, sample_type_id type);

// Gives the profile's selection its default measure, and sets the profile's type and unit. Fails,
// and names the measures that the recording has, if it lacks the one asked for.
must_use struct error *measure_settle(struct profile *profile);
