// The quantiles of any number of values, in bounded memory: exact for up to QUANTILES_EXACT values,
// and within 0.4% beyond that. All zeros is an empty one.
#pragma once

#include "base/vector.h"

enum { QUANTILES_EXACT = 4096 };

struct quantiles {
    u64 count;
    u64 min, max;
    u64_vector cells; // The values; once they are too many, the count of each bucket.
};

void quantiles_add(struct quantiles *quantiles, u64 value);

// The least value that `percent` of all do not exceed; 0 if there are none.
u64 quantiles_get(struct quantiles *quantiles, unsigned percent);

void quantiles_free(struct quantiles *quantiles);
