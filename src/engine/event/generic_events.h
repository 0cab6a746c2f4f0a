// The events that perf knows by the same name on every processor.
#pragma once

#include "engine/event/event.h"

// Sets all but the name and the period. False if there is none of that name.
bool generic_event_find(const char *name, struct event_spec *out);

// Whether it only ever happens in the kernel, and so is hidden from who may not sample that.
bool generic_event_needs_kernel(const struct event_spec *event);
