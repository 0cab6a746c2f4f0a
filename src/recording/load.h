// Merges the tables of one file into a recording. Private to this folder.
#pragma once

#include "recording/recording.h"

// `file` has its path and mapping set. Its processes and threads are appended with times that
// count from its own start.
must_use struct error *recording_load_file(struct recording *recording,
                                           struct recording_file *file);
