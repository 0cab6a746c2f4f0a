// Reads the threads of a live process as of one moment, in a way that they cannot notice.
//
// A blocked thread is read without stopping it, and counts if it has not run meanwhile. So does a
// running thread that we have preempted. None is stopped, unless the options allow that.
#pragma once

#include "dump/snapshot.h"

// Fills in the snapshot's captures, and removes those whose threads have ended.
must_use struct error *snapshot_read_threads(struct snapshot *snapshot);
