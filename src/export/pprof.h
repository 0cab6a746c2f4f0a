// pprof for servers, which are stricter than `go tool pprof` about what things are called.
#pragma once

#include "export/format.h"

// All zeros is what the export writes.
struct pprof_dialect {
    // The types "samples" and "cpu" as in Go's own profiles, and no spaces in the keys of labels.
    bool go_names;
    u64 delay_ns; // Added to the time of the start.
};

// Writes the profile's totals.
void pprof_write_with(const struct profile *profile, struct pprof_dialect dialect,
                      struct output *out);
