// The runtimes that are recognised and named, but never walked: see docs/runtimes.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops other_runtimes;
