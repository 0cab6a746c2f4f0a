// One recording from start to end, as `record`, `top` and `agent` run it: the target, the recorder,
// and what stops them. The steps come in the order in which they are declared, all on one thread.
#pragma once

#include "cli/record/options.h"
#include "cli/record/stop_conditions.h"
#include "engine/heap/preload.h"

struct record_run {
    struct record_options *options;
    struct launch launch;
    struct heap_injection heap;
    struct watch watch;
    struct recorder *recorder;
    struct recorder_progress progress;
    const char *engine;
    char *advice;   // As recorder_advice gives it.
    u64 end_ns;     // On the clock of `progress`; 0 before the first step.
    bool cut_short; // By --duration or by the user: a command gets SIGTERM, and the status is 0.
    int failure_status; // To exit with if a step fails.
};

struct record_run record_run_new(struct record_options *options);
void record_run_close(struct record_run *run);

// Finds the target, or forks the command, which does not run yet. `streams` is as for
// launch_prepare.
must_use struct error *record_run_prepare(struct record_run *run, const int *streams);

// Begins to record into `fd`, and lets the command run. `name` is for messages.
must_use struct error *record_run_start(struct record_run *run, int fd, const char *name);

// Records for a short while. False once it is time to stop.
bool record_run_step(struct record_run *run);

// Stops sampling and writes out the rest.
must_use struct error *record_run_finish(struct record_run *run);

// Waits for a command to end, and returns the status to exit with if nothing has failed.
int record_run_await(struct record_run *run);
