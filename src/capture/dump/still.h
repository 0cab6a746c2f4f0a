// Reads the threads of a live process as of one moment, with as little harm as can be.
//
// A thread that rests is read as it lies, and counts if it has not run meanwhile. Only the others
// are paused, all at once, for as long as it takes to copy them.
#pragma once

#include "capture/dump/snapshot.h"

// Fills in the snapshot's views, and removes those whose threads have ended.
must_use struct error *still_take(struct snapshot *snapshot);
