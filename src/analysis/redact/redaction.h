// Takes the arguments of command lines out of an open recording, for what will be shown to others.
// It changes the rows themselves, so no format that is written afterwards can give them away.
#pragma once

#include "recording/recording.h"

// Leaves of each command what short_command.h says, and cuts the arguments off the names of threads
// that were set to a command line. A thread named `spared_thread`, which may be NULL, keeps its
// name. It must come before any profile is opened.
void recording_redact(struct recording *recording, const char *spared_thread);
