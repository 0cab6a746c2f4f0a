// Kernels on which reading user memory from the perf interrupt can lock up the whole machine.
// There is no way to probe for that, so this is the one place that goes by version.
#pragma once

#include "base/error.h"

// The same for the running kernel.
must_use struct error *kernel_check(void);
