// Calls for who may not make uprobes. A processor has a few breakpoints that any user may set in a
// process of their own. They go by address, so the code must be there already.
#pragma once

#include "engine/event/call_sites.h"

enum { BREAKPOINT_LIMIT = 4 };

// Fails unless that process has the code, and there are enough breakpoints for it.
must_use struct error *breakpoints_check(const struct call_sites *sites, u32 pid);

// Makes the attributes those of a breakpoint at one of the sites. False if the thread lacks it.
bool breakpoint_place(const struct call_sites *sites, size_t index, u32 tid,
                      struct perf_event_attr *attributes);
