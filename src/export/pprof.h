// pprof for servers, which are stricter than `go tool pprof` about what things are called.
#pragma once

#include "export/format.h"
#include "recording/labelled_totals.h"

// All zeros is what the export writes.
struct pprof_dialect {
    // The types "samples" and "cpu" as in Go's own profiles, and keys of labels like identifiers.
    bool go_names;
    u32 max_program_labels, max_label_size; // Those beyond either are left out; 0 for no limit.
    u64 delay_ns;                           // Added to the time of the start.
};

// Writes `totals`. Their stacks must be among those of the profile's own.
void pprof_write_with(const struct profile *profile, struct labelled_totals *totals,
                      struct pprof_dialect dialect, struct output *out);
