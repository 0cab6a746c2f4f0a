// pprof for servers, which are stricter than `go tool pprof` about what things are called.
#pragma once

#include "analysis/labelled_totals.h"
#include "export/format.h"

enum pprof_types {
    // Short for CPU time alone: `go build -pgo` demands that, and takes any "samples" for it.
    PPROF_TYPES_BY_MEASURE,
    PPROF_TYPES_SHORT, // "samples" and "cpu", as in Go's own profiles.
    // "cpu-samples" and "cpu-time". For the heap and for any other bytes, ddprof's names.
    PPROF_TYPES_DATADOG,
};

// All zeros is what the export writes.
struct pprof_dialect {
    enum pprof_types types;
    bool plain_keys;                        // Types and the keys of labels are like identifiers.
    u32 max_program_labels, max_label_size; // Those beyond either are left out; 0 for no limit.
    u64 delay_ns;                           // Added to the time of the start.
};

// Writes `totals`, with four types if they are a heap's. Their stacks must be among those of the
// profile's own.
void pprof_write_with(const struct profile *profile, struct labelled_totals *totals,
                      struct pprof_dialect dialect, struct output *out);
