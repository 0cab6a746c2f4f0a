// What stands in for the samples that a killed recorder never got to write: waits that had not
// ended, and samples whose names were still being looked up. A provisional sample counts only in a
// file that was not finished, and only if no final sample of its thread is as late.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "recording/model.h"

// Follows the samples of one file. All zeros is a new one.
struct provisional {
    struct map places; // A thread, and whether its tasks are meant -> index of `threads`.
    vector(struct provisional_thread) threads;
    size_t next_thread;
};

// A wait with a weight of 0 is open: it lasts until its thread's next sample.
void provisional_add(struct provisional *provisional, const struct sample *sample);

// Takes note of a final sample. It may come before or after what it replaces.
void provisional_supersede(struct provisional *provisional, const struct sample *sample);

// After the file's last sample, gives those that count. Open waits still have no weight.
bool provisional_next(struct provisional *provisional, struct sample *out);

// Leaves a new one.
void provisional_free(struct provisional *provisional);
