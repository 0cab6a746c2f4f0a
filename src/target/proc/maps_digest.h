// Tells whether the code that a process has mapped has changed, far faster than reading its maps.
#pragma once

#include "base/types.h"

// A hash of its executable mappings, or 0 if the kernel (before 6.11) or the process cannot tell.
u64 maps_digest(u32 tid);
