// What every output says about a profile of a memory measure.
#pragma once

#include "analysis/profile.h"

// One standard error of a weight with that variance.
u64 standard_error(double variance);

// Appends like "1.50 GiB ± 27.71 MiB in use at the peak, at 2.310 s".
void profile_add_heap_headline(const struct profile *profile, struct buffer *out);

// Appends a line for each kind of loss that bears on the measure. Nothing for other measures.
void profile_add_heap_warning(const struct profile *profile, struct buffer *out);
