// Go, whose frames are native ones. Its walk yields the goroutine's pprof labels: see docs/go.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops go_runtime;
