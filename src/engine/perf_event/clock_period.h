// The period of a sampling clock. One that ticked at the rate itself would keep meeting the same
// part of a program that works in step with it. So a clock runs faster by a random amount, and as
// many ticks are dropped at random as bring it back to the rate: each sample still weighs a period.
#pragma once

#include "base/types.h"

// For a clock that gets a new one after `kept_ns`. Where the kernel's limit leaves no room
// above the rate it is longer than a period, and is then the weight of each sample.
u64 clock_period_draw_ns(u32 rate_hz, u64 kept_ns);

// For a clock that must keep its period, as one that threads inherit does: besides, it stands in no
// simple ratio to the rate, nor to the frequencies that programs like.
u64 clock_period_ns(u32 rate_hz);
