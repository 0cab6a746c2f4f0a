// A profile's weight by the labels that its samples had.
#pragma once

#include "analysis/flat_profile.h"

// A row for each KEY=VALUE, and one for the samples that have no label. A sample counts in the row
// of each of its labels.
void label_ranking_build(struct ranking *ranking, const struct profile *profile);
