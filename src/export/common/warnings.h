// What someone who looks at an export should be told: what was lost, and the recording's notes.
#pragma once

#include "analysis/profile.h"

// Adds them to `out` as ids 1 and up, each once.
void warnings_collect(const struct profile *profile, struct interner *out);
