// What the summary says about the growth of the RSS.
#pragma once

#include "analysis/profile.h"

// Whether sampled allocations say it better: nearly all of it was in processes that have some.
// False for any other measure.
bool growth_is_explained(const struct profile *profile);
