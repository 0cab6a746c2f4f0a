// The ptrace engine: it needs only the right to trace the target.
#pragma once

#include "collect/source.h"

// On success the caller owns *out.
must_use struct error *ptrace_source_open(const struct source_options *options,
                                          struct source **out);
