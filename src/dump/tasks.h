// The tasks of a dump. They are read after the threads, while the process runs.
#pragma once

#include "dump/dumper.h"

// Gives each thread the tasks of the event loop that it runs.
void tasks_add(struct dumper *dumper, const struct snapshot *snapshot, struct dump_process *out);
