// What someone who looks at an export should be told: what was lost, and the recording's notes.
#pragma once

#include "analysis/profile.h"

// Adds them to `out` as ids 1 and up, each once.
void warnings_collect(const struct profile *profile, struct interner *out);

// Two parts of that: what a memory measure has lost; and the OOM killer's victims with the notes.
void warnings_add_heap(const struct profile *profile, struct interner *out);
void warnings_add_notes(const struct profile *profile, struct interner *out);
