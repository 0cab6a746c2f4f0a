// A profile's weights by the zones that its samples were in, for measures other than time.
#pragma once

#include "analysis/flat_profile.h"

#define NO_ZONE_LABEL "[no zone]"

// A row for each subsystem and name. Its self weight is that of the samples whose innermost zone it
// is. The names stay the recording's.
void zone_weights_build(struct ranking *ranking, const struct profile *profile);
