// Where the time of tasks went, by coroutine function.
#pragma once

#include "analysis/flat_profile.h"

// A coroutine's self time includes all that it calls or awaits, short of another coroutine. Those
// of the task library, like sleep, count only in a stack that has no other.
void task_ranking_build(struct ranking *ranking, const struct profile *profile);
