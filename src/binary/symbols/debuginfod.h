// Fetches debug files from the servers in DEBUGINFOD_URLS. The library, with the thirty that it
// needs, is loaded only when that is set.
#pragma once

#include "base/types.h"

// All zeros is one that has not been used.
struct debuginfod {
    bool was_started;
    struct debuginfod_client *client;
    u64 waited_ns; // Samples pile up meanwhile, so all downloads share one time limit.
    u64 deadline_ns;
};

// A descriptor, or -1. Sets *problem if the cause is one that the user can remove.
int debuginfod_fetch(struct debuginfod *debuginfod, struct bytes build_id, const char **problem);
void debuginfod_close(struct debuginfod *debuginfod);
