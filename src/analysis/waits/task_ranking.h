// Where the time of tasks went, by coroutine, or by own function where tasks have stacks.
#pragma once

#include "analysis/flat_profile.h"

// A coroutine's self time includes all that it calls or awaits, short of another coroutine. Those
// of the task library, like sleep, count only in a stack that has no other. Rows are in order of the
// self time in which they were not idle.
void task_ranking_build(struct ranking *ranking, const struct profile *profile);
