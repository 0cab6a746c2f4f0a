// From the paths that a user names to the distinct recordings behind them. Private to this folder.
#pragma once

#include "recording/history_folder.h"
#include "recording/volumes.h"

// All zeros is an empty one.
struct gathering {
    volume_vector volumes, copies;
    vector(char *) warnings;
    size_t skipped; // Members of folders.
};

// See recording_open_during. The volumes' bytes go into the spill file.
must_use struct error *gather(struct gathering *out, struct spill_file *spill_file,
                              const char *const *paths, size_t count, struct time_span span);
void gathering_free(struct gathering *gathering);
