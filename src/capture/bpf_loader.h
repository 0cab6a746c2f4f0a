// Loads the kernel program, and says why when that cannot be done.
#pragma once

#include <bpf/libbpf.h>

#include "bpf/shared.h"
#include "capture/source.h"
#include "sampler.skel.h"

// The program is set up for the target, and not yet attached. On success the caller owns *out.
must_use struct error *bpf_load(const struct source_options *options, struct sampler_bpf **out);
