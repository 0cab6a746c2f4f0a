// The short account of a profile that `record` ends with.
#pragma once

#include <stdio.h>

#include "analysis/profile.h"

// What is most worth doing next.
struct next_step {
    const char *report_options;
    bool needs_idle; // Another recording, with --idle.
};

// The total and the top functions, then what was lost and the recorder's notes. It starts and ends
// with an empty line. Of a profile without samples it says why that may be. Of wall time it gives
// the time on the CPU, the waits and the tasks apart, and each further sample type has a table.
// `operands` names the recording in commands, with a space in front; NULL if it is not kept.
struct next_step summary_print(const struct profile *profile, const char *operands, FILE *out);
