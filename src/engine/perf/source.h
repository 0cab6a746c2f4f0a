// The perf engine: the kernel copies the stack at each tick, and we walk it.
#pragma once

#include "collect/source.h"

// On success the caller owns *out.
must_use struct error *perf_source_open(const struct source_options *options, struct source **out);
