// Loads the kernel program, and says why when that cannot be done.
#pragma once

#include <bpf/libbpf.h>

#include "bpf/shared.h"
#include "collect/source.h"
#include "engine/bpf/skeleton.h"

// The program is set up for the target, and not yet attached. On success the caller owns *out.
must_use struct error *bpf_load(const struct source_options *options, struct sampler_bpf **out);

// Loads the programs that walk stacks once more, with the maps of `first`, and with a walker for
// each bit of `walkers`. They are not yet attached. On success the caller owns *out.
must_use struct error *bpf_load_walkers(const struct sampler_bpf *first, u32 walkers,
                                        struct sampler_bpf **out);
