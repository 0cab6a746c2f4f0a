// The lines under a table that say what it lacks.
#pragma once

#include "analysis/profile.h"

// Appends a line for each kind of loss, with its reasons, and nothing if there was none.
void remarks_add_losses(const struct profile *profile, struct buffer *out);

// Appends a line for each of the recorder's notes, up to `most`.
void remarks_add_notes(const struct recording *recording, size_t most, struct buffer *out);

// Appends a line that says why a profile has no samples, or far less CPU time than wall time. True
// if that advises --idle.
bool remarks_add_idle_hint(const struct profile *profile, struct buffer *out);

// Appends a line for each file whose unnamed functions hold much of the weight.
void remarks_add_unnamed(const struct profile *profile, struct buffer *out);
