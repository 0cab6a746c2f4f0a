// The options of the commands that read recordings. Both groups fill in a struct selection.
#pragma once

#include "analysis/profile.h"
#include "cli/options/table.h"

// Which frames are shown, and how they are spelled.
extern const struct option_row spelling_options[];

// Those, and which samples count.
extern const struct option_row selection_options[];

// In the order of enum frames_shown. Own code takes a whole recording to tell, so `top` and `dump`
// have only these.
#define FRAMES_CHOICES "mixed|python|all|managed"
#define FRAMES_HELP                                                                        \
    "mixed (default) hides the runtimes' call plumbing; managed keeps only the frames of " \
    "language runtimes, and python only Python's; all"

// Fails unless its `from` and `to` are times, and in order.
must_use struct error *selection_check_time(const struct selection *selection);
