// Ticks whose stacks could not be read from live memory, because the scheduler let the thread run
// on. That has nothing to do with where the thread was, so its next sample may stand for a few of
// them. The others count as lost.
#pragma once

#include "engine/event_queue.h"

struct missed_ticks {
    struct collector *collector;
    u64 tick_ns;
    struct map by_tid;
};

struct missed_ticks missed_ticks_new(struct collector *collector, u64 tick_ns);
void missed_ticks_free(struct missed_ticks *missed);

void missed_ticks_add(struct missed_ticks *missed, const struct raw_sample *raw);

// Has the sample stand for those that its thread has just missed.
void missed_ticks_make_up(struct missed_ticks *missed, struct taken_sample *sample);

// Gives up those that no sample after that time may stand for.
void missed_ticks_expire(struct missed_ticks *missed, u64 time_ns);
