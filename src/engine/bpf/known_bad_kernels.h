// Kernels on which reading user memory from the perf interrupt can lock up the whole machine.
// There is no way to probe for that, so this is the one place that goes by version.
#pragma once

#include "base/error.h"

// An error if the running kernel is one of them.
must_use struct error *kernel_check(void);
