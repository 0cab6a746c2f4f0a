// The bpf engine: stacks are walked in the kernel, and the target is never paused.
#pragma once

#include "collect/source.h"

// On success the caller owns *out.
must_use struct error *bpf_source_open(const struct source_options *options, struct source **out);
