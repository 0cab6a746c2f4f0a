// What a timeline shows beside the samples, whatever the measure: what each thread was doing, and
// who held each GIL. Both are empty for a recording without waits.
#pragma once

#include "analysis/waits/gil_holds.h"
#include "export/timeline/span.h"

struct state_run {
    u64 start_us, end_us;
    thread_id thread;
    thread_id waker;
    u8 activity;   // enum activity
    u8 waker_kind; // enum waker_kind
};

struct states {
    const struct profile *profile;
    vector(struct state_run) runs; // In order of thread, then of time.
    u64_vector first_runs;         // By thread id, and one more.
    struct gil_holds holds;
};

// Of the selected threads and time. --focus does not apply.
void states_build(struct states *states, const struct profile *profile);
void states_free(struct states *states);

// The thread's runs, and their number in *count.
const struct state_run *states_of_thread(const struct states *states, thread_id thread,
                                         size_t *count);

// The holds of a process's GIL in the selected time.
struct gil_hold_reader states_read_holds(const struct gil_holds *holds,
                                         const struct profile *profile, process_id process);
bool states_has_holds(const struct states *states, process_id process);
