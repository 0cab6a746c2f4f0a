// Where the time of tasks went, by coroutine, or by own function where tasks have stacks.
#pragma once

#include "analysis/flat_profile.h"

// A coroutine's self time includes all that it calls or awaits, short of another coroutine. Those
// of the task library, like sleep, count only in a stack that has no other. Rows are in order of
// self time, but the idle ones after the others that have any.
void task_ranking_build(struct ranking *ranking, const struct profile *profile);

static inline bool task_row_is_idle(const struct ranking_row *row)
{
    return row->idle_weight > row->self_weight - row->self_weight / 10;
}
