// The short account of a profile that `record` ends with, and the parts of it that reports share.
#pragma once

#include <stdio.h>

#include "analysis/flat_profile.h"
#include "cli/common/text_table.h"

// The top functions, then what was lost and the recorder's notes. It starts and ends with an empty
// line. Of a profile without samples it says why that may be. Of wall time it gives the time on the
// CPU and the waits apart, and each further sample type has a table. Returns the `--by` of the
// report that is most worth reading next.
const char *summary_print(const struct profile *profile, FILE *out);

// Appends a line for each kind of loss, with its reasons, and nothing if there was none.
void summary_add_losses(const struct profile *profile, struct buffer *out);

// Appends a line for each of the recorder's notes, up to `most`.
void summary_add_notes(const struct recording *recording, size_t most, struct buffer *out);

// Appends a line that says why a profile has no samples, or far less CPU time than wall time.
void summary_add_idle_hint(const struct profile *profile, struct buffer *out);

// What a table calls the module of a frame.
struct phrase summary_module_name(const struct profile *profile, frame_id frame);

// A table that begins with the columns of summary_add_weights, and their titles. One or two columns
// of text follow.
struct columns summary_new_table(const struct profile *profile, u32 text_columns,
                                 size_t line_width);

// Adds the self weight and the total, each as a share, in the profile's unit, and with any error.
void summary_add_weights(struct columns *table, const struct profile *profile,
                         const struct ranking_row *row);

// Appends the table of the first `count` rows of a ranking by function or line.
void summary_add_functions(const struct profile *profile, const struct ranking *ranking,
                           size_t count, size_t line_width, struct buffer *out);
